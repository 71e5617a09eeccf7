/* One read or write through an io_uring fixed buffer, waited for. */
#pragma once

#include <liburing.h>

#include <hugepin.h>

/*
 * @opcode is IORING_OP_READ_FIXED or IORING_OP_WRITE_FIXED, and @handle that of a region
 * which covers the bytes. Uses the file's position. Returns a byte count or -errno.
 */
static inline int fixed_io(struct io_uring *ring, int opcode, int fd, void *address,
			   unsigned length, const void *handle)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(ring);
	struct io_uring_cqe *cqe;
	int result;

	io_uring_prep_rw(opcode, sqe, fd, address, length, UINT64_MAX);
	sqe->buf_index = (uint16_t)hugepin_uring_index(handle);
	result = io_uring_submit(ring);
	if (result >= 0)
		result = io_uring_wait_cqe(ring, &cqe);
	if (result < 0)
		return result;
	result = cqe->res;
	io_uring_cqe_seen(ring, cqe);
	return result;
}
