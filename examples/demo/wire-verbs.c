/* Moves bytes by RDMA write between two queue pairs. */
#include <stdio.h>

#include "examples/demo/wire.h"
#include "examples/rc/loopback.h"

static struct loopback loopback;
static char name[IBV_SYSFS_NAME_MAX + 32];

static int copy(struct wire_end to, struct wire_end from, uint32_t length)
{
	return loopback_copy(&loopback, IBV_WR_RDMA_WRITE,
			     (struct rc_buffer){ to.address, length, to.handle },
			     (struct rc_buffer){ from.address, length, from.handle });
}

static void close_wire(void)
{
	loopback_close(&loopback);
}

int wire_open_verbs(struct wire *wire)
{
	int err = loopback_open(&loopback);

	if (err)
		return err;
	snprintf(name, sizeof(name), "verbs (RDMA write on %s)",
		 ibv_get_device_name(loopback.device.context->device));
	*wire = (struct wire){ .name = name, .copy = copy, .close = close_wire };
	err = hugepin_backend_verbs(loopback.device.pd, &wire->backend);
	if (err)
		close_wire();
	return err;
}
