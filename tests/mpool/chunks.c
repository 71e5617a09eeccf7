/* When chunks are mapped, pinned, unpinned and given back. */
#include "tests/mpool/fixture.h"

enum { REMOTE = HUGEPIN_ACCESS_REMOTE_READ | HUGEPIN_ACCESS_REMOTE_WRITE };

static struct fake_backend fake, second_fake;
static struct hugepin_rcache *cache;

static struct hugepin_mpool *pinned_pool(struct hugepin_mpool_attr *attr)
{
	attr->rcache = cache = new_cache(&fake);
	return new_pool(attr);
}

static void end_pinned_pool(struct hugepin_mpool *pool)
{
	end_pool(pool);
	ck_assert_uint_eq(fake.live_pins + second_fake.live_pins, 0);
	OK(hugepin_rcache_destroy(cache));
}

static struct hugepin_region *hold(struct hugepin_rcache *from, void *memory, size_t size,
				   unsigned access)
{
	struct hugepin_region *region;

	OK(hugepin_rcache_get(from, memory, size, access, &region));
	return region;
}

/* Returns how many blocks there were room for. */
static size_t fill(struct hugepin_mpool *pool, size_t size, void **blocks, size_t count)
{
	size_t taken = 0;

	while (taken < count && hugepin_mpool_alloc(pool, size, 0, &blocks[taken]) == 0)
		taken++;
	return taken;
}

static void free_all(struct hugepin_mpool *pool, void **blocks, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hugepin_mpool_free(pool, blocks[i]);
}

TEST(a_chunk_is_pinned_once_with_the_pools_rights)
{
	struct hugepin_mpool *pool =
		pinned_pool(ATTR(.access = HUGEPIN_ACCESS_REMOTE_READ));
	struct hugepin_region *region;
	const struct fake_pin *pin;
	void *memory;

	for (size_t size = 1; size < MIB / 2; size *= 3) {
		OK(hugepin_mpool_alloc_region(pool, size, 0, &memory, &region));
		pin = hugepin_region_handle(region);
		ck_assert_ptr_eq(pin->address, pool_info(pool, memory).chunk.iov_base);
		ck_assert_uint_eq(pin->length, pool_info(pool, memory).chunk.iov_len);
		ck_assert_uint_eq(pin->access, HUGEPIN_ACCESS_REMOTE_READ |
						       HUGEPIN_ACCESS_LOCAL_WRITE);
		hugepin_rcache_put(cache, region);
		hugepin_rcache_flush(cache);
	}
	ck_assert_uint_eq(fake.pin_calls, 1);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), -EBUSY);
	end_pinned_pool(pool);
}

TEST(a_held_chunk_is_never_unmapped)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR(.max_idle_bytes = 1));
	void *memory = take(pool, 4 * MIB);
	struct hugepin_region *region = hold(cache, memory, 100, 0);

	FAILS(hugepin_mpool_destroy(pool), -EBUSY, "held");
	hugepin_mpool_free(pool, memory);
	ck_assert_uint_eq(hugepin_mpool_trim(pool), 0);
	FAILS(hugepin_mpool_destroy(pool), -EBUSY, "held");
	OK(hugepin_mpool_check(pool));
	ck_assert(is_mapped(memory) && fake.live_pins == 1);

	hugepin_rcache_put(cache, region);
	ck_assert_uint_eq(hugepin_mpool_trim(pool), 4 * MIB);
	ck_assert(!is_mapped(memory) && fake.live_pins == 0);
	end_pinned_pool(pool);
}

TEST(idle_chunks_go_back_unasked)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR());
	void *blocks[64];

	ck_assert_uint_eq(fill(pool, 2 * MIB, blocks, COUNT(blocks)), COUNT(blocks));
	free_all(pool, blocks, COUNT(blocks));
	ck_assert_uint_gt(pool_stats(pool).mapped_bytes, 0);
	ck_assert_uint_le(pool_stats(pool).mapped_bytes, CHUNK);
	ck_assert_uint_eq(fake.live_bytes, pool_stats(pool).mapped_bytes);
	hugepin_mpool_trim(pool);
	ck_assert_uint_eq(pool_stats(pool).mapped_bytes, 0);
	end_pinned_pool(pool);
}

LOOP_TEST(a_cycle_settles_to_no_pins, 3)
{
	size_t size = (size_t[]){ 100, 8 * MIB, 48 * MIB }[_i];
	struct hugepin_mpool *pool = pinned_pool(ATTR());

	for (int round = 0; round < 100; round++)
		hugepin_mpool_free(pool, take(pool, size));
	ck_assert_uint_eq(fake.pins, size > CHUNK ? 2 : 1);
	end_pinned_pool(pool);
}

TEST(the_reserve_is_pinned_at_once_and_stays)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR(.reserve_bytes = 8 * MIB));

	ck_assert_uint_eq(fake.live_bytes, 8 * MIB);
	hugepin_mpool_free(pool, take(pool, 100));
	hugepin_mpool_trim(pool);
	take_and_touch(pool, 8 * MIB);
	ck_assert_uint_eq(fake.pins, 1);
	end_pinned_pool(pool);
}

/* The limit is the pool's cap, the backend's bytes, or the cache's budget. */
LOOP_TEST(a_limit_can_be_used_up_and_used_again, 6)
{
	size_t limit = _i % 2 ? 8 * MIB : 256 * KIB, count;
	struct hugepin_rcache_attr budget = { .watch = HUGEPIN_WATCH_NONE,
					      .max_bytes = _i / 2 == 2 ? limit : 0 };
	static void *blocks[10000];
	struct hugepin_mpool *pool;

	fake.max_bytes = _i / 2 == 1 ? limit : 0;
	cache = fake_cache(&fake, budget);
	pool = new_pool(ATTR(.rcache = cache, .max_bytes = _i / 2 == 0 ? limit : 0));
	count = fill(pool, 900, blocks, COUNT(blocks));
	assert_says(hugepin_last_error(), _i / 2 == 1 ? "pin" : "max_bytes");
	ck_assert_uint_ge(count * KIB, limit / 8 * 7);
	ck_assert_uint_le(pool_stats(pool).peak_mapped_bytes, limit);

	/* Small chunks and binned blocks must not stand in a large block's way. */
	free_all(pool, blocks, count);
	take_and_touch(pool, limit / 4 * 3);
	end_pinned_pool(pool);
}

TEST(a_broken_backend_is_not_retried)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR());
	void *memory;

	fake.pin_error = -EIO;
	ck_assert_int_eq(hugepin_mpool_alloc(pool, 100, 0, &memory), -EIO);
	ck_assert_uint_eq(fake.pin_calls, 1);
	ck_assert_uint_eq(pool_stats(pool).mapped_bytes, 0);
	fake.pin_error = 0;
	take_and_touch(pool, 100);
	end_pinned_pool(pool);
}

static int use_the_pool(struct fake_backend *backend, const struct fake_pin *pin)
{
	void *memory;

	hugepin_mpool_free(backend->user, take(backend->user, 100));
	FAILS(hugepin_mpool_alloc(backend->user, pin->length, 0, &memory), -EDEADLK,
	      "backend");
	return 0;
}

TEST(a_backend_that_calls_the_pool_does_not_deadlock)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR());

	take(pool, 100);
	fake.user = pool;
	fake.before_pin = use_the_pool;
	take_and_touch(pool, 4 * MIB);
	ck_assert_uint_eq(fake.pins, 2);
	end_pinned_pool(pool);
}

TEST(a_block_beyond_the_backends_longest_is_pinned_in_pieces)
{
	struct hugepin_mpool *pool;
	char *memory;

	fake.max_length = 4 * MIB;
	pool = pinned_pool(ATTR());
	memory = take(pool, 10 * MIB);
	hugepin_rcache_put(cache, hold(cache, memory + 4 * MIB, 4 * MIB, 0));
	hugepin_rcache_put(cache, hold(cache, memory + 9 * MIB, MIB, 0));
	ck_assert_uint_eq(fake.pin_calls, 3);
	ck_assert_uint_eq(fake.live_bytes, 10 * MIB);
	end_pinned_pool(pool);
}

TEST(no_shorter_block_straddles_two_pieces)
{
	struct hugepin_mpool *pool;

	fake.max_length = 4 * MIB;
	pool = pinned_pool(ATTR(.reserve_bytes = 16 * MIB));
	for (int i = 0; i < 4; i++)
		hugepin_rcache_put(cache, hold(cache, take(pool, 3 * MIB), 3 * MIB, 0));
	ck_assert_uint_eq(fake.pin_calls, 4);
	end_pinned_pool(pool);
}

TEST(an_unrelated_cache_hears_that_a_chunk_went)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *memory = take(pool, MIB);
	struct hugepin_region *region;

	cache = fake_cache(&fake,
			   (struct hugepin_rcache_attr){ .watch = HUGEPIN_WATCH_CALLER });
	hugepin_rcache_put(cache, hold(cache, memory, MIB, 0));
	hugepin_mpool_free(pool, memory);
	hugepin_mpool_trim(pool);
	ck_assert_int_eq(hugepin_rcache_lookup(cache, memory, MIB, 0, &region), -ENOENT);
	end_pinned_pool(pool);
}

TEST(a_second_cache_pins_old_and_new_chunks)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR());
	struct hugepin_rcache *second = new_cache(&second_fake);
	void *old = take(pool, 2 * MIB), *new;
	struct hugepin_region *region;

	OK(hugepin_mpool_add_cache(pool, second, REMOTE));
	ck_assert_int_eq(hugepin_mpool_add_cache(pool, second, REMOTE), -EEXIST);
	ck_assert_int_eq(hugepin_mpool_add_cache(pool, NULL, REMOTE), -EINVAL);
	new = take(pool, 2 * MIB);
	hugepin_rcache_put(second, hold(second, old, MIB, REMOTE));
	region = hold(second, new, MIB, REMOTE);
	ck_assert(fake.pins == 2 && second_fake.pins == 2);

	ck_assert_int_eq(hugepin_mpool_destroy(pool), -EBUSY);
	ck_assert_int_eq(hugepin_mpool_remove_cache(pool, second), -EBUSY);
	ck_assert_uint_eq(second_fake.live_pins, 2);
	hugepin_rcache_put(second, region);
	OK(hugepin_mpool_remove_cache(pool, second));
	ck_assert_int_eq(hugepin_mpool_remove_cache(pool, second), -ENOENT);
	ck_assert_int_eq(hugepin_mpool_remove_cache(pool, cache), -EINVAL);
	ck_assert(fake.live_pins == 2 && second_fake.live_pins == 0);
	OK(hugepin_rcache_destroy(second));
	end_pinned_pool(pool);
}

TEST(a_cache_that_cannot_pin_everything_pins_nothing)
{
	struct hugepin_mpool *pool = pinned_pool(ATTR());
	struct hugepin_rcache *second = new_cache(&second_fake);

	take(pool, 2 * MIB);
	take(pool, 2 * MIB);
	second_fake.max_pins = 1;
	ck_assert_int_lt(hugepin_mpool_add_cache(pool, second, 0), 0);
	OK(hugepin_rcache_destroy(second));
	end_pinned_pool(pool);
}

TEST(two_caches_share_one_budget)
{
	struct hugepin_rcache_attr attr = { .watch = HUGEPIN_WATCH_NONE };
	struct hugepin_rcache *second;
	struct hugepin_mpool *pool;
	void *blocks[8];

	OK(hugepin_budget_create(8 * MIB, 0, &attr.budget));
	cache = fake_cache(&fake, attr);
	second = fake_cache(&second_fake, attr);
	pool = new_pool(ATTR(.rcache = cache));
	OK(hugepin_mpool_add_cache(pool, second, 0));
	ck_assert_uint_eq(fill(pool, 2 * MIB, blocks, COUNT(blocks)), 2);
	ck_assert(fake.live_bytes == 4 * MIB && second_fake.live_bytes == 4 * MIB);
	end_pinned_pool(pool);
	OK(hugepin_rcache_destroy(second));
	OK(hugepin_budget_destroy(attr.budget));
}

TEST(a_missing_page_size_is_a_fallback_or_an_error)
{
	const char *notice = latest_notice();
	struct hugepin_mpool *pool = new_pool(ATTR(.page_size = MIB / 2));
	void *memory = take_and_touch(pool, 100);

	ck_assert_uint_lt(pool_info(pool, memory).page_size, MIB / 2);
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 1);
	assert_says(notice, "no hugepages of 512 KiB");
	end_pool(pool);

	pool = new_pool(ATTR(.page_size = MIB / 2, .flags = HUGEPIN_MPOOL_STRICT));
	FAILS(hugepin_mpool_alloc(pool, 100, 0, &memory), -ENOMEM,
	      "no hugepages of 512 KiB");
	end_pool(pool);
}
