/* The io_uring backend: a pin is a slot in a ring's sparse table of fixed buffers. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <liburing.h>

#include <hugepin.h>

#include "common/process.h"

enum {
	MOST_SLOTS = 16384,
	LARGEST_BUFFER = 1 << 30,
	/* Before Linux 6.4, an emptied slot stays charged for just over a second. */
	LATE_RELEASE_NS = 2000 * 1000 * 1000,
	RETRY_US = 10 * 1000,
};

struct table {
	/*
	 * Of a caller's ring, only the descriptor: liburing would prefer a registered
	 * index, which means something to one thread only.
	 */
	struct io_uring ring;
	bool owns_ring;
	bool releases_late;
	pid_t owner; /* a child's descriptor names the same table: it must keep off */

	/* Guards what follows. A slot is in the stack only while no region has it. */
	pthread_mutex_t lock;
	unsigned free_count;
	uint16_t free_slots[];
};

/*
 * When the kernel will have let go of every slot emptied so far. The charge is the
 * user's, not a ring's, so all tables share this. It orders nothing else.
 */
static _Atomic uint64_t released_by_ns;

static bool kernel_releases_late(void)
{
	struct utsname system;

	return uname(&system) == 0 && strverscmp(system.release, "6.4") < 0;
}

static int take_slot(struct table *table)
{
	int slot;

	pthread_mutex_lock(&table->lock);
	slot = table->free_count ? table->free_slots[--table->free_count] : -ENOSPC;
	pthread_mutex_unlock(&table->lock);
	return slot;
}

static void return_slot(struct table *table, int slot)
{
	pthread_mutex_lock(&table->lock);
	table->free_slots[table->free_count++] = (uint16_t)slot;
	pthread_mutex_unlock(&table->lock);
}

static int set_slot(struct table *table, int slot, void *address, size_t length)
{
	struct iovec buffer = { address, length };
	int updated = io_uring_register_buffers_update_tag(&table->ring, (unsigned)slot,
							   &buffer, NULL, 1);

	return updated < 0 ? updated : 0;
}

/* -ENOMEM is believed only once the room that evictions made has really come free. */
static int fill_slot(struct table *table, int slot, void *address, size_t length)
{
	uint64_t deadline = released_by_ns;

	for (;;) {
		bool settled = hp_now_ns() >= deadline;
		int err = set_slot(table, slot, address, length);

		if (err != -ENOMEM || settled)
			return err;
		hp_sleep_us(RETRY_US);
	}
}

/* The kernel pins for writing whatever @access says, and grants nothing to a peer. */
static int uring_pin(void *context, void *address, size_t length, unsigned access,
		     void **handle)
{
	struct table *table = context;
	int slot, err;

	(void)access;
	if (getpid() != table->owner)
		return -ECHILD;
	slot = take_slot(table);
	if (slot < 0)
		return slot;
	err = fill_slot(table, slot, address, length);
	if (err) {
		return_slot(table, slot);
		return err;
	}
	*handle = (void *)((uintptr_t)slot + 1);
	return 0;
}

int hugepin_uring_index(const void *handle)
{
	return (int)(uintptr_t)handle - 1;
}

static void uring_unpin(void *context, void *handle)
{
	struct table *table = context;
	int slot = hugepin_uring_index(handle);
	int err;

	if (getpid() != table->owner)
		return;
	err = set_slot(table, slot, NULL, 0);
	if (err)
		hp_notice("fixed buffer %d stays pinned until its slot is reused: %s",
			  slot, strerror(-err));
	if (table->releases_late)
		released_by_ns = hp_now_ns() + LATE_RELEASE_NS;
	return_slot(table, slot);
}

static void free_table(struct table *table)
{
	if (table->owns_ring)
		io_uring_queue_exit(&table->ring);
	free(table);
}

static void uring_release(void *context)
{
	struct table *table = context;

	/* This waits for the pages, which closing the ring does not. */
	if (getpid() == table->owner)
		io_uring_unregister_buffers(&table->ring);
	free_table(table);
}

static int attach_ring(struct table *table, const struct io_uring *ring, unsigned slots)
{
	int err;

	if (ring) {
		table->ring.ring_fd = ring->ring_fd;
	} else {
		err = io_uring_queue_init(1, &table->ring, 0);
		if (err)
			return hp_fail(err, "io_uring_setup: %s%s", strerror(-err),
				       err == -EPERM ?
					       " (by seccomp or io_uring_disabled)" :
					       "");
		table->owns_ring = true;
	}

	err = io_uring_register_buffers_sparse(&table->ring, slots);
	if (err == -EBUSY)
		return hp_fail(err, "the ring already has a buffer table");
	if (err)
		return hp_fail(err, "no sparse buffer table (it takes Linux 5.19): %s",
			       strerror(-err));
	return 0;
}

int hugepin_backend_uring(struct io_uring *ring, unsigned slots,
			  struct hugepin_backend *backend)
{
	struct table *table;
	int err;

	if (!backend)
		return hp_fail(-EINVAL, "backend is NULL");
	if (slots > MOST_SLOTS)
		return hp_fail(-EINVAL, "slots is %u: a ring has %d at most", slots,
			       MOST_SLOTS);
	if (ring && (ring->flags & IORING_SETUP_SINGLE_ISSUER))
		return hp_fail(-EINVAL, "ring has IORING_SETUP_SINGLE_ISSUER, but any "
					"thread may have to unpin");
	if (!slots)
		slots = MOST_SLOTS;

	table = calloc(1, sizeof(*table) + slots * sizeof(table->free_slots[0]));
	if (!table)
		return hp_fail(-ENOMEM, "no memory for %u slots", slots);
	err = attach_ring(table, ring, slots);
	if (err) {
		free_table(table);
		return err;
	}
	table->releases_late = kernel_releases_late();
	table->owner = getpid();
	table->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	while (slots)
		table->free_slots[table->free_count++] = (uint16_t)--slots;

	*backend = (struct hugepin_backend){
		.size = sizeof(*backend),
		.context = table,
		.pin = uring_pin,
		.unpin = uring_unpin,
		.max_length = LARGEST_BUFFER,
		.release = uring_release,
		/* Kernels with sparse tables all copy a pinned page for a child. */
		.flags = HUGEPIN_BACKEND_FORK_SAFE,
	};
	return 0;
}
