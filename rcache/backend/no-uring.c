/* Keeps the ABI whole in a build without io_uring. */
#include <errno.h>

#include <hugepin.h>

#include "common/common.h"

int hugepin_backend_uring(struct io_uring *ring, unsigned slots,
			  struct hugepin_backend *backend)
{
	(void)ring;
	(void)slots;
	(void)backend;
	return hp_fail(-ENOTSUP, "libhugepin was built without io_uring");
}

int hugepin_uring_index(const void *handle)
{
	(void)handle;
	return -1;
}
