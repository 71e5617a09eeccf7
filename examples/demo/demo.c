/*
 * Moves verified bytes out of pool memory and out of malloc memory, and shows what
 * registering them costs with and without the cache.
 */
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "examples/demo/wire.h"
#include "examples/example.h"
#include "examples/pattern.h"

/* Small enough for 8 MiB of locked memory, even where the kernel unpins late. */
enum { LENGTH = 128 * 1024, SAMPLES = 9, HITS_PER_SAMPLE = 2000 };
enum { ACCESS = HUGEPIN_ACCESS_LOCAL_WRITE | HUGEPIN_ACCESS_REMOTE_WRITE };

static struct wire wire;
static struct hugepin_rcache *cache;

static void transfer(void *to, void *from, size_t seed)
{
	struct iovec buffers[] = { { to, LENGTH }, { from, LENGTH } };
	struct hugepin_region *regions[2];

	pattern_fill(from, LENGTH, seed);
	must_hugepin(hugepin_rcache_get_many(cache, buffers, 2, ACCESS, regions));
	must(wire.copy((struct wire_end){ to, hugepin_region_handle(regions[0]) },
		       (struct wire_end){ from, hugepin_region_handle(regions[1]) },
		       LENGTH),
	     "the transfer failed");
	hugepin_rcache_put(cache, regions[0]);
	hugepin_rcache_put(cache, regions[1]);
	if (!pattern_matches(to, LENGTH, seed))
		error(EXIT_FAILURE, 0, "the wrong bytes arrived");
}

static void pin_and_unpin(void *buffer)
{
	void *handle;

	must(wire.backend.pin(wire.backend.context, buffer, LENGTH, ACCESS, &handle),
	     "cannot pin");
	wire.backend.unpin(wire.backend.context, handle);
}

static void get_and_put(void *buffer)
{
	struct hugepin_region *region;

	must_hugepin(hugepin_rcache_get(cache, buffer, LENGTH, ACCESS, &region));
	hugepin_rcache_put(cache, region);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;

	return (difference > 0) - (difference < 0);
}

static double median_ns(void (*operation)(void *), void *buffer, int repeats)
{
	double times[SAMPLES];

	for (int sample = 0; sample < SAMPLES; sample++) {
		double start = now_ns();

		for (int i = 0; i < repeats; i++)
			operation(buffer);
		times[sample] = (now_ns() - start) / repeats;
	}
	qsort(times, SAMPLES, sizeof(times[0]), compare_times);
	return times[SAMPLES / 2];
}

static void show_costs(void *buffer)
{
	double without = median_ns(pin_and_unpin, buffer, 1);
	struct hugepin_region *region;
	double with;

	printf("  without the cache  %10.0f ns to pin and unpin\n", without);
	if (hugepin_rcache_lookup(cache, buffer, LENGTH, ACCESS, &region)) {
		printf("  with the cache     the same: this memory is not cached here\n");
		return;
	}
	hugepin_rcache_put(cache, region);
	with = median_ns(get_and_put, buffer, HITS_PER_SAMPLE);
	printf("  with the cache     %10.1f ns to get and put (%.0fx less)\n", with,
	       without / with);
}

static void show_pool_memory(void)
{
	struct hugepin_mpool *pool = must_create_pool(cache, ACCESS);
	struct hugepin_mpool_info info = { .size = sizeof(info) };
	void *to, *from;

	must_hugepin(hugepin_mpool_alloc(pool, LENGTH, 0, &from));
	must_hugepin(hugepin_mpool_alloc(pool, LENGTH, 0, &to));
	must_hugepin(hugepin_mpool_query(pool, from, &info));
	printf("\nPool memory: %s, %zu KiB a page\n", hugepin_backing_name(info.backing),
	       info.page_size / 1024);

	transfer(to, from, 1);
	printf("  moved and verified %d KiB\n", LENGTH / 1024);
	show_costs(from);
	must_hugepin(hugepin_mpool_destroy(pool));
}

static void show_malloc_memory(void)
{
	void *to, *from;
	uintptr_t old_address;

	/* So that free() gives the pages back, which is what makes a cache stale. */
	mallopt(M_MMAP_THRESHOLD, LENGTH / 2);
	mallopt(M_TOP_PAD, 0);
	malloc_trim(0);
	to = must_malloc(LENGTH);
	from = must_malloc(LENGTH);
	printf("\nmalloc memory: %ld KiB a page\n", sysconf(_SC_PAGESIZE) / 1024);

	transfer(to, from, 2);
	printf("  moved and verified %d KiB\n", LENGTH / 1024);
	old_address = (uintptr_t)from;
	free(from);
	from = must_malloc(LENGTH);
	transfer(to, from, 3);
	printf("  verified again after free() and malloc() gave %s address\n",
	       (uintptr_t)from == old_address ? "the same" : "another");
	show_costs(from);
	free(from);
	free(to);
}

int main(void)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	if (wire_open_verbs(&wire))
		must(wire_open_uring(&wire),
		     "found no RDMA device (./dev demo --guest brings one), nor io_uring");
	printf("Backend: %s\n", wire.name);
	cache = must_create_cache(&wire.backend);

	show_pool_memory();
	show_malloc_memory();

	must_hugepin(hugepin_rcache_get_stats(cache, &stats));
	if (stats.watch_error)
		printf("\nOnly pool memory is cached here: userfaultfd: %s\n",
		       strerror((int)-stats.watch_error));
	must_hugepin(hugepin_rcache_destroy(cache));
	hugepin_backend_release(&wire.backend);
	wire.close();
	return 0;
}
