/* The libibverbs backend: a pin is a memory region, and the context is its domain. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <infiniband/verbs.h>

#include <hugepin.h>

#include "common/common.h"

static unsigned verbs_access(unsigned access)
{
	unsigned flags = 0;

	if (access & HUGEPIN_ACCESS_LOCAL_WRITE)
		flags |= IBV_ACCESS_LOCAL_WRITE;
	if (access & HUGEPIN_ACCESS_REMOTE_WRITE)
		flags |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE;
	if (access & HUGEPIN_ACCESS_REMOTE_READ)
		flags |= IBV_ACCESS_REMOTE_READ;
	if (access & HUGEPIN_ACCESS_REMOTE_ATOMIC)
		flags |= IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_LOCAL_WRITE;
	return flags;
}

static int verbs_pin(void *context, void *address, size_t length, unsigned access,
		     void **handle)
{
	struct ibv_mr *mr;

	/* A provider that fails without errno must not look like a success. */
	errno = 0;
	mr = ibv_reg_mr(context, address, length, verbs_access(access));
	if (!mr)
		return errno ? -errno : -EIO;
	*handle = mr;
	return 0;
}

static void verbs_unpin(void *context, void *handle)
{
	int failure = ibv_dereg_mr(handle);

	(void)context;
	if (failure)
		hp_notice("a region stays pinned: ibv_dereg_mr: %s", strerror(failure));
}

int hugepin_backend_verbs(struct ibv_pd *pd, struct hugepin_backend *backend)
{
	struct ibv_device_attr device;
	int failure;

	if (!pd || !backend)
		return hp_fail(-EINVAL, "%s is NULL", pd ? "backend" : "pd");
	failure = ibv_query_device(pd->context, &device);
	if (failure)
		return hp_fail(-failure, "ibv_query_device: %s", strerror(failure));

	/*
	 * Never HUGEPIN_BACKEND_FORK_SAFE: ibv_fork_init() makes pins hide their pages,
	 * it may yet be called, and ibv_is_fork_initialized() does not always say so.
	 */
	*backend = (struct hugepin_backend){
		.size = sizeof(*backend),
		.context = pd,
		.pin = verbs_pin,
		.unpin = verbs_unpin,
		.max_length = (size_t)MIN(device.max_mr_size, (uint64_t)SIZE_MAX),
	};
	return 0;
}
