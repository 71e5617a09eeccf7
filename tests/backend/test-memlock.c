/*
 * Both real backends at RLIMIT_MEMLOCK, without CAP_IPC_LOCK. Round 0 of each test is
 * verbs, and round 1 io_uring. It needs the guest's device, and its root.
 */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "examples/rc/rc.h"
#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

enum { KIB = 1024, MIB = 1024 * KIB, BACKENDS = 2 };

static struct hugepin_rcache *cache;

static void open_limited_cache(int use_uring)
{
	struct rlimit limit = { 8 * MIB, 8 * MIB };
	struct hugepin_backend verbs;
	struct hugepin_rcache_attr attr = { .size = sizeof(attr) };
	struct rc_device device;

	/* A user of the test's own, since io_uring charges by user and refunds late. */
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ck_assert_int_eq(setuid(100000 + (uid_t)getpid()), 0);
	if (!use_uring) {
		ck_assert_int_eq(rc_device_open(&device), 0);
		ck_assert_int_eq(hugepin_backend_verbs(device.pd, &verbs), 0);
		attr.backend = &verbs;
	}
	ck_assert_int_eq(hugepin_rcache_create(&attr, &cache), 0);
}

/* Base pages, since io_uring charges all of a transparent hugepage. */
static char *map(size_t length)
{
	char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	ck_assert_int_eq(madvise(memory, length, MADV_NOHUGEPAGE), 0);
	return memory;
}

static struct hugepin_region *hold(void *address, size_t length)
{
	struct hugepin_region *region;

	ck_assert_msg(hugepin_rcache_get(cache, address, length, 0, &region) == 0, "%s",
		      hugepin_last_error());
	return region;
}

LOOP_TEST(idle_region_gives_way_and_held_one_does_not, BACKENDS)
{
	char *first = map(6 * MIB), *second = map(6 * MIB), *third = map(6 * MIB);
	struct hugepin_region *held, *region;

	open_limited_cache(_i);
	hugepin_rcache_put(cache, hold(first, 6 * MIB));
	held = hold(second, 6 * MIB);
	ck_assert_uint_eq(cache_stats(cache).evictions, 1);

	ck_assert_int_eq(hugepin_rcache_get(cache, third, 6 * MIB, 0, &region), -ENOMEM);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), "RLIMIT_MEMLOCK"));
	hugepin_rcache_put(cache, held);
	hugepin_rcache_put(cache, hold(third, 6 * MIB));
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
}

LOOP_TEST(many_small_regions_give_way_to_a_large_one, BACKENDS)
{
	char *small = map(14 * MIB), *large = map(7 * MIB);

	open_limited_cache(_i);
	for (size_t offset = 0; offset < 14 * MIB; offset += 128 * KIB)
		hugepin_rcache_put(cache, hold(small + offset, 64 * KIB));
	hugepin_rcache_put(cache, hold(large, 7 * MIB));

	/* Each refusal can cost a wait for the kernel, so there must be few. */
	ck_assert_uint_le(cache_stats(cache).pin_failures, 8);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
}

/* An overlap is charged twice, so the old and the merged region cannot both fit. */
LOOP_TEST(region_grows_to_nearly_the_limit, BACKENDS)
{
	char *memory = map(7 * MIB);

	open_limited_cache(_i);
	hugepin_rcache_put(cache, hold(memory, 5 * MIB));
	hugepin_rcache_put(cache, hold(memory, 7 * MIB));
	ck_assert_uint_eq(cache_stats(cache).pinned_bytes, 7 * MIB);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
}

LOOP_TEST(destroyed_cache_leaves_the_whole_limit_to_the_next, BACKENDS)
{
	char *memory = map(6 * MIB);

	for (int i = 0; i < 2; i++) {
		open_limited_cache(_i);
		hugepin_rcache_put(cache, hold(memory, 6 * MIB));
		ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	}
}
