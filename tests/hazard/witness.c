/* Reads marks through real registrations. */
#include <liburing.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "examples/rc/loopback.h"
#include "tests/hazard/system.h"
#include "tests/hazard/witness.h"

enum { SLOTS = 256 };

/* Guards the queues below. */
static pthread_mutex_t lock;

static struct io_uring ring;
static int pipe_ends[2];

static struct loopback loopback;
static struct rc_buffer landing;

const char *witness_name(void)
{
	return in_guest() ? "RDMA" : "io_uring";
}

/* Loads the drivers once, rather than in each child. */
__attribute__((constructor)) static void load_drivers(void)
{
	if (in_guest())
		ibv_free_device_list(ibv_get_device_list(NULL));
}

struct hugepin_backend witness_open(void)
{
	struct hugepin_backend backend;

	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	if (!in_guest()) {
		require(io_uring_queue_init(1, &ring, 0) == 0 && pipe(pipe_ends) == 0);
		require(hugepin_backend_uring(&ring, SLOTS, &backend) == 0);
		return backend;
	}

	require(loopback_open(&loopback) == 0);
	landing = (struct rc_buffer){ .address = map_private(page),
				      .length = sizeof(uint64_t) };
	landing.mr = ibv_reg_mr(loopback.device.pd, landing.address, page,
				IBV_ACCESS_LOCAL_WRITE);
	require(landing.mr != NULL);
	require(hugepin_backend_verbs(loopback.device.pd, &backend) == 0);
	return backend;
}

static uint64_t read_by_uring(void *handle, const char *address)
{
	struct io_uring_cqe *completion;
	uint64_t value;

	io_uring_prep_write_fixed(io_uring_get_sqe(&ring), pipe_ends[1], address,
				  sizeof(value), 0, hugepin_uring_index(handle));
	require(io_uring_submit(&ring) == 1 &&
		io_uring_wait_cqe(&ring, &completion) == 0);
	require(completion->res == sizeof(value));
	io_uring_cqe_seen(&ring, completion);
	require(read(pipe_ends[0], &value, sizeof(value)) == sizeof(value));
	return value;
}

static uint64_t read_by_rdma(void *handle, const char *address)
{
	struct rc_buffer source = { .mr = handle,
				    .address = (char *)address,
				    .length = landing.length };
	uint64_t value;

	require(loopback_copy(&loopback, IBV_WR_RDMA_READ, landing, source) == 0);
	memcpy(&value, landing.address, sizeof(value));
	return value;
}

/* A mark lies in the middle of its page, clear of an allocator's own words. */
uint64_t mark_pages(char *address, size_t length)
{
	static _Atomic uint32_t marks;
	uint64_t mark = (uint64_t)++marks << 32;

	/* Each page's differs, or pages that changed places would go unnoticed. */
	for (size_t offset = page / 2; offset < length; offset += page)
		*(volatile uint64_t *)(address + offset) = mark + offset;
	return mark;
}

bool pages_have_mark(const char *address, size_t length, uint64_t mark)
{
	for (size_t offset = page / 2; offset < length; offset += page)
		if (*(const volatile uint64_t *)(address + offset) != mark + offset)
			return false;
	return true;
}

bool witness_sees_mark(void *handle, const char *address, size_t length, uint64_t mark)
{
	uint64_t (*read_at)(void *, const char *) =
		in_guest() ? read_by_rdma : read_by_uring;
	bool seen = true;

	pthread_mutex_lock(&lock);
	for (size_t offset = page / 2; offset < length; offset += page)
		seen = seen && read_at(handle, address + offset) == mark + offset;
	pthread_mutex_unlock(&lock);
	return seen;
}
