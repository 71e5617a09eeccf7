/* What gets pinned: coverage, merging, rights, and invalidation by the caller. */
#include "tests/rcache/fixture.h"

static const enum hugepin_watch modes[] = { HUGEPIN_WATCH_CALLER, HUGEPIN_WATCH_DEFAULT };

static char *start_in_mode(int mode, size_t length)
{
	CREATE(.watch = modes[mode]);
	if (cache_stats(cache).watch_error)
		SKIP("userfaultfd cannot be used here");
	return map_bytes(length);
}

LOOP_TEST(second_get_is_a_hit, 2)
{
	char *memory = start_in_mode(_i, 4 * PAGE);

	ck_assert_uint_eq(use(memory + 5, 2 * PAGE, LOCAL), 1);
	ck_assert_uint_eq(use(memory + PAGE, 2 * PAGE, 0), 1);
	ck_assert_uint_eq(cache_stats(cache).hits, 1);
	ck_assert_uint_eq(cache_stats(cache).misses, 1);
	ck_assert_uint_eq(cache_stats(cache).pinned_bytes, 3 * PAGE);
	finish();
}

LOOP_TEST(small_buffers_pin_each_page_once, 2)
{
	char *memory = start_in_mode(_i, 2 * MIB);

	for (size_t offset = 0; offset < 2 * MIB; offset += 8)
		use(memory + offset, 4, LOCAL);
	ck_assert_uint_eq(fake.pins, 2 * MIB / PAGE);
	use(memory + PAGE - 1, 2, LOCAL);
	ck_assert_uint_eq(fake.pins, 2 * MIB / PAGE + 1);
	finish();
}

LOOP_TEST(overlapping_buffers_merge, 2)
{
	char *memory = start_in_mode(_i, 8 * PAGE);

	use(memory, 4 * PAGE, LOCAL);
	use(memory + 2 * PAGE, 4 * PAGE, LOCAL);
	ck_assert_uint_eq(use(memory, 6 * PAGE, LOCAL), 2);
	ck_assert_uint_eq(fake.live_bytes, 6 * PAGE);
	ck_assert_uint_eq(cache_stats(cache).merges, 1);
	finish();
}

static int refuse_over_four_pages(struct fake_backend *backend,
				  const struct fake_pin *pin)
{
	(void)backend;
	return pin->length > 4 * PAGE ? -EIO : 0;
}

TEST(failed_merge_pins_what_was_asked)
{
	char *memory = start_in_mode(0, 8 * PAGE);

	fake.before_pin = refuse_over_four_pages;
	use(memory, 4 * PAGE, LOCAL);
	use(memory + 2 * PAGE, 4 * PAGE, LOCAL);
	ck_assert_uint_eq(use(memory, 4 * PAGE, LOCAL), 1);
	ck_assert_uint_eq(use(memory + 2 * PAGE, 4 * PAGE, LOCAL), 2);
	hugepin_rcache_invalidate(cache, memory + 5 * PAGE, 1);
	ck_assert_uint_eq(use(memory + 3 * PAGE, 1, LOCAL), 1);
	finish();
}

LOOP_TEST(alltoall_settles_to_no_pins, 2)
{
	enum { RANKS = 4 };
	char *send = start_in_mode(_i, 33 * MIB) + 24;

	for (size_t slice = 1; slice <= 4 * MIB; slice *= 2) {
		char *receive = send + RANKS * slice;
		size_t pins = 0;

		for (int round = 0; round < 3; round++) {
			pins = fake.pins;
			for (size_t peer = 0; peer < RANKS; peer++) {
				use(send + (peer ^ 1) * slice, slice, READ);
				use(receive + (peer ^ 1) * slice, slice, WRITE);
			}
			ck_assert(round == 0 || fake.pins == pins);
		}
		ck_assert_uint_eq(cache_stats(cache).pinned_bytes, fake.live_bytes);
	}
	finish();
}

LOOP_TEST(sliding_window_pins_linearly, 3)
{
	size_t window = (size_t[]){ 2 * PAGE, 16 * PAGE, 4 * MIB }[_i], span = 256 * MIB;
	char *memory = start_in_mode(0, span);

	for (size_t offset = 0; offset + window <= span; offset += window / 2)
		use(memory + offset, window, LOCAL);
	ck_assert_uint_le(fake.total_bytes, 3 * span);
	finish();
}

TEST(remote_rights_are_not_widened)
{
	char *memory = start_in_mode(0, 10 * PAGE);
	struct hugepin_region *local = hold(memory, 8 * PAGE, LOCAL);
	struct hugepin_region *remote = hold(memory + 6 * PAGE, 4 * PAGE, WRITE);

	ck_assert_ptr_eq(pin_of(remote)->address, memory + 6 * PAGE);
	ck_assert_uint_eq(pin_of(remote)->access, WRITE | LOCAL);
	ck_assert_uint_eq(pin_of(local)->access, LOCAL);
	ck_assert_uint_eq(fake.unpins, 0);
	hugepin_rcache_put(cache, local);
	hugepin_rcache_put(cache, remote);
	finish();
}

TEST(rights_on_the_same_pages_are_upgraded)
{
	char *memory = start_in_mode(0, 4 * PAGE);

	use(memory, 4 * PAGE, READ);
	ck_assert_uint_eq(use(memory, 4 * PAGE, WRITE), 2);
	ck_assert_uint_eq(use(memory, 4 * PAGE, READ | WRITE), 2);
	ck_assert_uint_eq(fake.live_pins, 1);
	finish();
}

TEST(read_only_use_asks_for_no_write)
{
	struct hugepin_region *region = hold(start_in_mode(0, PAGE), 1, READ);

	ck_assert_uint_eq(pin_of(region)->access, READ);
	ck_assert_uint_eq(hugepin_region_range(region).iov_len, PAGE);
	hugepin_rcache_put(cache, region);
	finish();
}

TEST(invalidated_region_stays_pinned_until_its_last_put)
{
	char *memory = start_in_mode(0, 4 * PAGE);
	struct hugepin_region *first = hold(memory, 4 * PAGE, LOCAL);
	struct hugepin_region *second = hold(memory + PAGE, 1, LOCAL);

	hugepin_rcache_invalidate(cache, memory + 3 * PAGE, 1);
	ck_assert_uint_eq(use(memory, PAGE, LOCAL), 2);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), -EBUSY);
	hugepin_rcache_put(cache, first);
	ck_assert_uint_eq(fake.unpins, 0);
	hugepin_rcache_put(cache, second);
	ck_assert_uint_eq(fake.unpins, 1);
	finish();
}

static int invalidate_meanwhile(struct fake_backend *backend, const struct fake_pin *pin)
{
	backend->before_pin = NULL;
	hugepin_rcache_invalidate(cache, pin->address, 1);
	return 0;
}

TEST(pin_that_was_overtaken_is_not_kept)
{
	char *memory = start_in_mode(0, PAGE);

	fake.before_pin = invalidate_meanwhile;
	use(memory, 1, LOCAL);
	ck_assert_uint_eq(fake.live_pins, 0);
	ck_assert_uint_eq(cache_stats(cache).uncached_changing, 1);
	finish();
}

TEST(notice_of_an_unmap_unpins_nothing_until_the_next_get)
{
	char *memory = start_in_mode(0, 4 * PAGE);

	use(memory, 1, LOCAL);
	use(memory + 2 * PAGE, 1, LOCAL);
	hugepin_notify_unmap(memory, PAGE);
	ck_assert_uint_eq(fake.unpins, 0);
	ck_assert_uint_eq(use(memory + 2 * PAGE, 1, LOCAL), 2);
	ck_assert_uint_eq(use(memory, 1, LOCAL), 3);
	finish();
}

TEST(full_log_invalidates_everything)
{
	char *memory = start_in_mode(0, 4 * PAGE);

	use(memory, 1, LOCAL);
	hugepin_notify_unmap(memory, PAGE);
	for (int i = 0; i < 100000; i++)
		hugepin_notify_unmap(memory + 2 * PAGE, PAGE);
	ck_assert_uint_eq(use(memory, 1, LOCAL), 2);
	ck_assert_uint_eq(use(memory, 1, LOCAL), 2);
	finish();
}

TEST(last_page_of_memory_is_like_any_other)
{
	char *top = (char *)(UINTPTR_MAX - 99);

	CREATE(.watch = HUGEPIN_WATCH_CALLER);
	ck_assert_uint_eq(use(top, 100, LOCAL), 1);
	ck_assert_uint_eq(use(top + 99, 1, LOCAL), 1);
	ck_assert_int_eq(try_get(top, 101, LOCAL), -EINVAL);
	hugepin_rcache_invalidate(cache, top, SIZE_MAX);
	ck_assert_uint_eq(fake.live_pins, 0);
	finish();
}

TEST(without_a_watch_each_use_pins)
{
	char *memory = map_bytes(PAGE);

	CREATE(.watch = HUGEPIN_WATCH_NONE);
	ck_assert_uint_eq(use(memory, 1, LOCAL), 1);
	ck_assert_uint_eq(use(memory, 1, LOCAL), 2);
	ck_assert_uint_eq(fake.live_pins, 0);
	ck_assert_uint_eq(cache_stats(cache).uncached_unwatched, 2);
	finish();
}

LOOP_TEST(shared_memory_is_cached_only_while_declared_stable, 2)
{
	char *memory = mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CREATE(.watch = _i ? HUGEPIN_WATCH_NONE : HUGEPIN_WATCH_DEFAULT);
	use(memory, 1, READ);
	ck_assert(!is_cached(memory, 1, READ));
	ck_assert_int_eq(hugepin_rcache_add_stable(cache, memory, 2 * PAGE), 0);
	ck_assert_int_eq(hugepin_rcache_add_stable(cache, memory + PAGE, 1), -EEXIST);
	use(memory, 1, READ);
	ck_assert(is_cached(memory, 1, READ));
	ck_assert_int_eq(hugepin_rcache_remove_stable(cache, memory + 1), -ENOENT);
	ck_assert_int_eq(hugepin_rcache_remove_stable(cache, memory), 0);
	ck_assert_uint_eq(fake.live_pins, 0);
	finish();
}

LOOP_TEST(batch_gets_all_or_none, 2)
{
	char *memory = start_in_mode(_i, 16 * PAGE);
	struct iovec buffers[] = { { memory, 1 },
				   { memory + 2 * PAGE, 1 },
				   { memory + 4 * PAGE, 5 * PAGE } };
	struct hugepin_region *regions[3];

	ck_assert_int_eq(hugepin_rcache_get_many(cache, buffers, 2, LOCAL, regions), 0);
	ck_assert_ptr_eq(pin_of(regions[1])->address, memory + 2 * PAGE);
	hugepin_rcache_put(cache, regions[0]);
	hugepin_rcache_put(cache, regions[1]);
	fake.before_pin = refuse_over_four_pages;
	ck_assert_int_eq(hugepin_rcache_get_many(cache, buffers, 3, LOCAL, regions),
			 -EIO);
	ck_assert_uint_eq(fake.pins, 2);
	finish();
}

/* More regions than may stay out of the tree, none of which touches another. */
TEST(an_invalidation_finds_its_regions_among_many_that_were_never_searched)
{
	enum { REGIONS = 40000 };
	char *memory = start_in_mode(0, 2 * REGIONS * PAGE);

	for (size_t i = 0; i < REGIONS; i++)
		use(memory + 2 * (i * 7 % REGIONS) * PAGE, PAGE, LOCAL);
	ck_assert_int_eq(hugepin_rcache_check(cache), 0);
	hugepin_rcache_invalidate(cache, memory + 2 * PAGE, REGIONS * PAGE);
	ck_assert_uint_eq(fake.live_pins, REGIONS / 2);
	ck_assert(is_cached(memory, PAGE, LOCAL));
	hugepin_rcache_invalidate(cache, memory, 2 * REGIONS * PAGE);
	ck_assert_uint_eq(fake.live_pins, 0);
	finish();
}
