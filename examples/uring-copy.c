/* Copies standard input to standard output through an io_uring fixed buffer. */
#include <unistd.h>

#include "example.h"
#include "fixed-io.h"

enum { BUFFER_SIZE = 256 * 1024 };

static void copy(struct io_uring *ring, char *buffer, const void *handle)
{
	for (;;) {
		int filled = must(fixed_io(ring, IORING_OP_READ_FIXED, STDIN_FILENO,
					   buffer, BUFFER_SIZE, handle),
				  "read");

		if (!filled)
			return;
		for (int done = 0; done < filled;)
			done += must(fixed_io(ring, IORING_OP_WRITE_FIXED, STDOUT_FILENO,
					      buffer + done, (unsigned)(filled - done),
					      handle),
				     "write");
	}
}

int main(void)
{
	struct hugepin_backend backend;
	struct hugepin_region *region;
	struct hugepin_rcache *cache;
	struct hugepin_mpool *pool;
	struct io_uring ring;
	void *buffer;

	must(io_uring_queue_init(1, &ring, 0), "io_uring");
	must_hugepin(hugepin_backend_uring(&ring, 64, &backend));
	cache = must_create_cache(&backend);
	pool = must_create_pool(cache, HUGEPIN_ACCESS_LOCAL_WRITE);

	must_hugepin(hugepin_mpool_alloc_region(pool, BUFFER_SIZE, 0, &buffer, &region));
	copy(&ring, buffer, hugepin_region_handle(region));
	hugepin_rcache_put(cache, region);

	must_hugepin(hugepin_mpool_destroy(pool));
	must_hugepin(hugepin_rcache_destroy(cache));
	hugepin_backend_release(&backend);
	io_uring_queue_exit(&ring);
	return 0;
}
