/* Two connected queue pairs in one process. */
#include "loopback.h"

static int connect_pair(struct loopback *loopback)
{
	struct rc_address initiator = rc_address(&loopback->initiator);
	struct rc_address target = rc_address(&loopback->target);
	int err = rc_connect(&loopback->initiator, &target);

	return err ? err : rc_connect(&loopback->target, &initiator);
}

int loopback_open(struct loopback *loopback)
{
	int err = rc_device_open(&loopback->device);

	if (err)
		return err;
	err = rc_open(&loopback->device, &loopback->initiator);
	if (err)
		goto close_device;
	err = rc_open(&loopback->device, &loopback->target);
	if (err)
		goto close_initiator;
	err = connect_pair(loopback);
	if (!err)
		return 0;

	rc_close(&loopback->target);
close_initiator:
	rc_close(&loopback->initiator);
close_device:
	rc_device_close(&loopback->device);
	return err;
}

void loopback_close(struct loopback *loopback)
{
	rc_close(&loopback->target);
	rc_close(&loopback->initiator);
	rc_device_close(&loopback->device);
}

static int start_copy(struct loopback *loopback, enum ibv_wr_opcode opcode,
		      struct rc_buffer to, struct rc_buffer from)
{
	struct rc_buffer local = opcode == IBV_WR_RDMA_READ ? to : from;
	struct rc_buffer remote = opcode == IBV_WR_RDMA_READ ? from : to;

	if (opcode == IBV_WR_SEND) {
		int err = rc_post_receive(&loopback->target, to);

		if (err)
			return err;
	}
	return rc_post(&loopback->initiator, opcode, local, (uintptr_t)remote.address,
		       remote.mr->rkey);
}

int loopback_copy(struct loopback *loopback, enum ibv_wr_opcode opcode,
		  struct rc_buffer to, struct rc_buffer from)
{
	int err = start_copy(loopback, opcode, to, from);

	if (!err)
		err = rc_wait(&loopback->initiator);
	if (!err && opcode == IBV_WR_SEND)
		err = rc_wait(&loopback->target);
	if (err)
		connect_pair(loopback);
	return err;
}
