/*
 * For tests only, through LD_PRELOAD: lets Open MPI's openib transport connect over
 * Soft-RoCE. The port poses as InfiniBand, and every address that openib builds from a
 * LID gains the global route that RoCE needs. All ranks share one port, so that route is
 * the port's own GID. Registration and RDMA are untouched.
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
