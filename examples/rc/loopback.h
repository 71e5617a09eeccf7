/* Two connected queue pairs in one process: what a card sees through a registration. */
#pragma once

#include "rc.h"

struct loopback {
	struct rc_device device; /* register in device.pd */
	struct rc_endpoint initiator, target;
};

/* -ENODEV without an RDMA device. @loopback must stay where it is until it is closed. */
int loopback_open(struct loopback *loopback);
void loopback_close(struct loopback *loopback);

/*
 * Moves @from's bytes to @to and waits. The rights that it takes:
 *   IBV_WR_RDMA_WRITE  remote write on @to
 *   IBV_WR_RDMA_READ   remote read on @from, local write on @to
 *   IBV_WR_SEND        local write on @to
 * Errors are those of rc_wait(), and leave the pair usable.
 */
int loopback_copy(struct loopback *loopback, enum ibv_wr_opcode opcode,
		  struct rc_buffer to, struct rc_buffer from);
