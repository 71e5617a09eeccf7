/* Eviction: its order, the limits that cause it, and the errors that do not. */
#include <sys/param.h>

#include "tests/rcache/fixture.h"

#define CALLER .watch = HUGEPIN_WATCH_CALLER

/* Never touched: in this mode the cache takes the caller's word for an address. */
static char *page_at(size_t number)
{
	return (char *)(MIB + 2 * number * PAGE);
}

LOOP_TEST(least_recently_used_region_goes_first, 2)
{
	CREATE(CALLER, .max_regions = _i ? 3 : 0, .max_bytes = _i ? 0 : 3 * PAGE);
	for (size_t i = 0; i < 3; i++)
		use(page_at(i), 1, LOCAL);
	use(page_at(2), 1, LOCAL);
	use(page_at(0), 1, LOCAL);
	use(page_at(1), 1, LOCAL);
	use(page_at(3), 1, LOCAL);
	ck_assert(!is_cached(page_at(2), 1, LOCAL));
	use(page_at(4), 1, LOCAL);
	ck_assert(!is_cached(page_at(0), 1, LOCAL));
	ck_assert(is_cached(page_at(1), 1, LOCAL));
	ck_assert_uint_eq(cache_stats(cache).evictions, 2);
	finish();
}

TEST(full_cache_fails_at_once_and_works_after_a_put)
{
	struct hugepin_region *first, *second;

	CREATE(CALLER, .max_regions = 2);
	first = hold(page_at(0), 1, LOCAL);
	second = hold(page_at(1), 1, LOCAL);
	hugepin_rcache_invalidate(cache, page_at(1), 1);
	ck_assert_int_eq(try_get(page_at(2), 1, LOCAL), -ENOMEM);
	expect_message("max_regions");
	ck_assert_uint_eq(fake.pin_calls, 2);
	ck_assert_uint_eq(use(page_at(0), 1, LOCAL), 1);
	hugepin_rcache_put(cache, first);
	use(page_at(2), 1, LOCAL);
	hugepin_rcache_put(cache, second);
	finish();
}

TEST(buffer_beyond_a_limit_evicts_nothing)
{
	fake.max_length = 8 * PAGE;
	CREATE(CALLER, .max_bytes = 4 * PAGE);
	use(page_at(0), 1, LOCAL);
	ck_assert_int_eq(try_get(page_at(1), 5 * PAGE, LOCAL), -ENOMEM);
	ck_assert_int_eq(try_get(page_at(1), 9 * PAGE, LOCAL), -E2BIG);
	expect_message("largest range");
	ck_assert_uint_eq(fake.unpins, 0);
	finish();
}

TEST(running_out_of_keys_evicts_around_a_held_region)
{
	struct hugepin_region *held;

	fake.max_pins = 64;
	CREATE(CALLER);
	held = hold(page_at(0), 1, LOCAL);
	for (size_t i = 1; i <= 10000; i++)
		use(page_at(i), 1, LOCAL);
	ck_assert_uint_eq(fake.live_pins, 64);
	ck_assert_uint_eq(use(page_at(0), 1, LOCAL), 1);
	hugepin_rcache_put(cache, held);
	finish();
}

TEST(running_out_of_locked_memory_evicts_in_other_caches)
{
	struct hugepin_rcache *other;
	struct hugepin_region *held;

	fake.max_bytes = 8 * MIB;
	other = CREATE(CALLER);
	use(page_at(0), 6 * MIB, LOCAL);
	CREATE(CALLER);
	held = hold(page_at(0) + 8 * MIB, 6 * MIB, LOCAL);
	ck_assert_int_eq(try_get(page_at(0) + 16 * MIB, 6 * MIB, LOCAL), -ENOMEM);
	ck_assert_uint_eq(fake.pin_calls, 4);
	hugepin_rcache_put(cache, held);
	ck_assert_int_eq(hugepin_rcache_destroy(other), 0);
	finish();
}

LOOP_TEST(bad_address_is_not_retried, 2)
{
	CREATE(CALLER);
	use(page_at(0), 1, LOCAL);
	fake.pin_error = _i ? -EINVAL : -EFAULT;
	ck_assert_int_eq(try_get(map_bytes(PAGE), 1, LOCAL), fake.pin_error);
	ck_assert_uint_eq(fake.pin_calls, 2);
	ck_assert_uint_eq(fake.unpins, 0);
	finish();
}

TEST(caches_share_a_budget)
{
	struct hugepin_budget *budget;
	struct hugepin_rcache *other;
	struct hugepin_region *held;

	ck_assert_int_eq(hugepin_budget_create(2 * PAGE, 0, &budget), 0);
	other = CREATE(CALLER, .budget = budget);
	use(page_at(0), 2 * PAGE, LOCAL);
	CREATE(CALLER, .budget = budget);
	held = hold(page_at(1), PAGE, LOCAL);
	ck_assert_uint_eq(fake.live_bytes, PAGE);
	ck_assert_int_eq(hugepin_rcache_get(other, page_at(0), 2 * PAGE, LOCAL, &held),
			 -ENOMEM);
	hugepin_rcache_put(cache, held);
	ck_assert_int_eq(hugepin_budget_destroy(budget), -EBUSY);
	ck_assert_int_eq(hugepin_rcache_destroy(other), 0);
	finish();
	ck_assert_int_eq(hugepin_budget_destroy(budget), 0);
}

TEST(idle_pins_are_bounded_without_a_limit)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE;
	size_t count = (size_t)(MIN(memory, SIZE_MAX / 2) / MIB);

	CREATE(CALLER);
	for (size_t i = 1; i < count; i++)
		use((char *)(i * MIB), MIB, LOCAL);
	ck_assert_uint_gt(fake.unpins, 0);
	ck_assert_uint_le(fake.live_bytes, memory / 8);
	finish();
}

TEST(evict_and_flush_spare_held_regions)
{
	struct hugepin_region *held;

	CREATE(CALLER);
	held = hold(page_at(0), 1, LOCAL);
	for (size_t i = 1; i < 1000; i++)
		use(page_at(i), 1, LOCAL);
	ck_assert_int_eq(hugepin_rcache_evict(cache), 0);
	ck_assert_uint_eq(fake.unpins, 1);
	hugepin_rcache_flush(cache);
	ck_assert_uint_eq(fake.live_pins, 1);
	ck_assert_int_eq(hugepin_rcache_evict(cache), -ENOENT);
	hugepin_rcache_put(cache, held);
	ck_assert_int_eq(hugepin_rcache_evict(cache), 0);
	finish();
}

TEST(held_neighbours_are_not_pinned_again_by_a_merge)
{
	enum { SLICES = 16 };
	struct hugepin_region *regions[SLICES];

	CREATE(CALLER, .max_bytes = SLICES * 9 * PAGE);
	for (size_t i = 0; i < SLICES; i++)
		regions[i] = hold(page_at(0) + 24 + i * 8 * PAGE, 8 * PAGE, LOCAL);
	ck_assert_uint_eq(fake.pin_calls, SLICES);
	for (size_t i = 0; i < SLICES; i++)
		hugepin_rcache_put(cache, regions[i]);
	finish();
}

TEST(caches_on_one_backend_share_its_keys)
{
	struct hugepin_rcache *other;

	fake.max_pins = 1;
	other = CREATE(CALLER);
	use(page_at(0), 1, LOCAL);
	CREATE(CALLER);
	use(page_at(1), 1, LOCAL);
	ck_assert_uint_eq(cache_stats(other).evictions, 1);
	ck_assert_int_eq(hugepin_rcache_destroy(other), 0);
	finish();
}
