/* Moves bytes by writing one fixed buffer to a file in memory, and reading another. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "examples/demo/wire.h"
#include "examples/fixed-io.h"

static struct io_uring ring;

static int transfer(int opcode, int fd, struct wire_end end, uint32_t length)
{
	int count;

	lseek(fd, 0, SEEK_SET);
	count = fixed_io(&ring, opcode, fd, end.address, length, end.handle);
	if (count < 0)
		return count;
	return (uint32_t)count == length ? 0 : -EIO;
}

static int copy(struct wire_end to, struct wire_end from, uint32_t length)
{
	int fd = memfd_create("wire", MFD_CLOEXEC);
	int err;

	if (fd < 0)
		return -errno;
	err = transfer(IORING_OP_WRITE_FIXED, fd, from, length);
	if (!err)
		err = transfer(IORING_OP_READ_FIXED, fd, to, length);
	close(fd);
	return err;
}

static void close_wire(void)
{
	io_uring_queue_exit(&ring);
}

int wire_open_uring(struct wire *wire)
{
	int err = io_uring_queue_init(1, &ring, 0);

	if (err)
		return err;
	*wire = (struct wire){ .name = "io_uring (fixed-buffer write and read)",
			       .copy = copy,
			       .close = close_wire };
	err = hugepin_backend_uring(&ring, 256, &wire->backend);
	if (err)
		close_wire();
	return err;
}
