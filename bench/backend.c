/* Counts pins, and passes them on to io_uring or to nothing. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "bench/backend.h"
#include "bench/worker.h"

static _Atomic uint64_t pins, unpins, bytes;
static struct hugepin_backend uring;

/* No read-modify-write, whose cost would show in a miss. */
static void count(_Atomic uint64_t *counter, uint64_t more)
{
	uint64_t before = atomic_load_explicit(counter, memory_order_relaxed);

	atomic_store_explicit(counter, before + more, memory_order_relaxed);
}

static int pin(void *context, void *address, size_t length, unsigned access,
	       void **handle)
{
	count(&pins, 1);
	count(&bytes, length);
	if (context)
		return uring.pin(uring.context, address, length, access, handle);

	*handle = address;
	return 0;
}

static void unpin(void *context, void *handle)
{
	count(&unpins, 1);
	if (context)
		uring.unpin(uring.context, handle);
}

static void open_uring(size_t length)
{
	char *probe = must_map(NULL, length);
	void *handle;

	if (hugepin_backend_uring(NULL, 0, &uring) < 0)
		unavailable("%s", hugepin_last_error());
	if (uring.pin(uring.context, probe, length, HUGEPIN_ACCESS_LOCAL_WRITE, &handle) <
	    0)
		unavailable("cannot pin %zu KiB: see ulimit -l", length / KIB);
	uring.unpin(uring.context, handle);
	munmap(probe, length);
}

struct hugepin_backend backend_open(size_t real_bytes)
{
	if (real_bytes > 0)
		open_uring(real_bytes);

	return (struct hugepin_backend){
		.size = sizeof(struct hugepin_backend),
		.context = real_bytes > 0 ? &uring : NULL,
		.pin = pin,
		.unpin = unpin,
		.max_length = uring.max_length,
		.flags = HUGEPIN_BACKEND_FORK_SAFE,
	};
}

struct backend_counts backend_counts(void)
{
	return (struct backend_counts){ .pins = pins, .unpins = unpins, .bytes = bytes };
}
