/* A reliable connection over InfiniBand or RoCE, with nothing particular to hugepin. */
#include <errno.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "rc.h"

enum { QUEUE_DEPTH = 4, WAIT_SECONDS = 60 };

/* RoCE's first GID is link-local and often unroutable: prefer an IPv4 address. */
static void choose_gid(struct rc_device *device)
{
	struct ibv_gid_entry entry;
	struct in6_addr address;

	device->gid_index = 0;
	for (int i = 0; i < device->attributes.gid_tbl_len && i <= UINT8_MAX; i++) {
		if (ibv_query_gid_ex(device->context, device->port, (uint32_t)i, &entry,
				     0))
			continue;
		memcpy(&address, entry.gid.raw, sizeof(address));
		if (entry.gid_type == IBV_GID_TYPE_ROCE_V2 &&
		    IN6_IS_ADDR_V4MAPPED(&address)) {
			device->gid_index = (uint8_t)i;
			return;
		}
	}
}

static bool find_active_port(struct rc_device *device)
{
	for (device->port = 1;
	     ibv_query_port(device->context, device->port, &device->attributes) == 0;
	     device->port++) {
		if (device->attributes.state != IBV_PORT_ACTIVE)
			continue;
		choose_gid(device);
		return ibv_query_gid(device->context, device->port, device->gid_index,
				     &device->gid) == 0;
	}
	return false;
}

int rc_device_open(struct rc_device *device)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list)
		return -ENODEV;
	device->pd = NULL;
	for (size_t i = 0; list[i] && !device->pd; i++) {
		/* iWARP connects only through a connection manager. */
		if (list[i]->transport_type != IBV_TRANSPORT_IB)
			continue;
		device->context = ibv_open_device(list[i]);
		if (!device->context)
			continue;
		if (find_active_port(device))
			device->pd = ibv_alloc_pd(device->context);
		if (!device->pd)
			ibv_close_device(device->context);
	}
	ibv_free_device_list(list);
	return device->pd ? 0 : -ENODEV;
}

void rc_device_close(struct rc_device *device)
{
	ibv_dealloc_pd(device->pd);
	ibv_close_device(device->context);
}

int rc_open(const struct rc_device *device, struct rc_endpoint *endpoint)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = QUEUE_DEPTH,
			 .max_recv_wr = QUEUE_DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
	int err;

	endpoint->device = device;
	endpoint->cq = ibv_create_cq(device->context, 2 * QUEUE_DEPTH, NULL, NULL, 0);
	if (!endpoint->cq)
		return -errno;
	attr.send_cq = attr.recv_cq = endpoint->cq;
	endpoint->qp = ibv_create_qp(device->pd, &attr);
	if (endpoint->qp)
		return 0;
	err = -errno;
	ibv_destroy_cq(endpoint->cq);
	return err;
}

void rc_close(struct rc_endpoint *endpoint)
{
	ibv_destroy_qp(endpoint->qp);
	ibv_destroy_cq(endpoint->cq);
}

struct rc_address rc_address(const struct rc_endpoint *endpoint)
{
	return (struct rc_address){ .gid = endpoint->device->gid,
				    .qp_number = endpoint->qp->qp_num,
				    .lid = endpoint->device->attributes.lid };
}

int rc_connect(struct rc_endpoint *endpoint, const struct rc_address *peer)
{
	static const struct {
		enum ibv_qp_state state;
		int fields;
	} steps[] = {
		{ IBV_QPS_RESET, 0 },
		{ IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS },
		{ IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				       IBV_QP_MIN_RNR_TIMER },
		{ IBV_QPS_RTS, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				       IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC },
	};
	const struct rc_device *device = endpoint->device;
	struct ibv_qp_attr attr = {
		.port_num = device->port,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = device->attributes.active_mtu,
		.dest_qp_num = peer->qp_number,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 18, /* about a second */
		.retry_cnt = 7,
		.rnr_retry = 7, /* for ever */
		.ah_attr = { .dlid = peer->lid,
			     .port_num = device->port,
			     .is_global = 1,
			     .grh = { .dgid = peer->gid,
				      .sgid_index = device->gid_index,
				      .hop_limit = 1 } },
	};
	struct ibv_wc leftover;

	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		int failure;

		attr.qp_state = steps[i].state;
		failure = ibv_modify_qp(endpoint->qp, &attr,
					IBV_QP_STATE | steps[i].fields);
		if (failure)
			return -failure;
	}
	while (ibv_poll_cq(endpoint->cq, 1, &leftover) > 0)
		continue;
	return 0;
}

static struct ibv_sge scatter_entry(struct rc_buffer buffer)
{
	return (struct ibv_sge){ (uintptr_t)buffer.address, buffer.length,
				 buffer.mr->lkey };
}

int rc_post_receive(struct rc_endpoint *endpoint, struct rc_buffer buffer)
{
	struct ibv_sge entry = scatter_entry(buffer);
	struct ibv_recv_wr request = { .sg_list = &entry, .num_sge = 1 }, *refused;

	return -ibv_post_recv(endpoint->qp, &request, &refused);
}

int rc_post(struct rc_endpoint *endpoint, enum ibv_wr_opcode opcode,
	    struct rc_buffer buffer, uint64_t remote_address, uint32_t rkey)
{
	struct ibv_sge entry = scatter_entry(buffer);
	struct ibv_send_wr request = {
		.opcode = opcode,
		.sg_list = &entry,
		.num_sge = 1,
		.wr.rdma = { .remote_addr = remote_address, .rkey = rkey },
	};
	struct ibv_send_wr *refused;

	return -ibv_post_send(endpoint->qp, &request, &refused);
}

int rc_wait(struct rc_endpoint *endpoint)
{
	time_t deadline = time(NULL) + WAIT_SECONDS;
	struct ibv_wc completion;
	int count;

	while ((count = ibv_poll_cq(endpoint->cq, 1, &completion)) == 0) {
		if (time(NULL) > deadline)
			return -ETIMEDOUT;
		sched_yield(); /* a software device needs the processor */
	}
	if (count < 0)
		return -EIO;
	if (completion.status == IBV_WC_REM_ACCESS_ERR ||
	    completion.status == IBV_WC_LOC_PROT_ERR)
		return -EACCES;
	return completion.status == IBV_WC_SUCCESS ? 0 : -EIO;
}
