/*
 * For tests only, through LD_PRELOAD: lets Open MPI's openib transport connect over
 * Soft-RoCE. The port poses as InfiniBand, and every address that openib builds from a
 * LID gains the global route that RoCE needs. All ranks share one port, so that route is
 * the port's own GID. It also mends a lost wake-up, which emulation makes likely.
 * Registration and RDMA are untouched.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>

#undef ibv_query_port
#define REAL(function) \
	((__typeof__(&(function)))dlvsym(verbs(), #function, "IBVERBS_1.1"))

enum { PORT = 1, IPV4_GID_INDEX = 1 };

/* Not RTLD_NEXT: Open MPI loads libibverbs late, and not always globally. */
static void *verbs(void)
{
	return dlopen("libibverbs.so.1", RTLD_LAZY);
}

static void route_to_self(struct ibv_context *context, struct ibv_ah_attr *address)
{
	address->is_global = 1;
	address->grh.sgid_index = IPV4_GID_INDEX;
	address->grh.hop_limit = 1;
	REAL(ibv_query_gid)(context, PORT, IPV4_GID_INDEX, &address->grh.dgid);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	/* Without it, the header's inline ibv_query_port() calls the function below. */
	if (context)
		verbs_get_ctx(context)->query_port = NULL;
	return context;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	int err = REAL(ibv_query_port)(context, port_num, port_attr);

	if (!err)
		((struct ibv_port_attr *)port_attr)->link_layer =
			IBV_LINK_LAYER_INFINIBAND;
	return err;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	route_to_self(pd->context, attr);
	return REAL(ibv_create_ah)(pd, attr);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr_mask & IBV_QP_AV)
		route_to_self(qp->context, &attr->ah_attr);
	return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

/*
 * openib's connection manager polls its queue and only then asks for the next event. A
 * message that arrives in between lies unread, and a peer that counts itself connected
 * does not send it again. Asking before the poll leaves no such gap.
 */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	int err = REAL(ibv_get_cq_event)(channel, cq, cq_context);

	return err ? err : ibv_req_notify_cq(*cq, 0);
}
