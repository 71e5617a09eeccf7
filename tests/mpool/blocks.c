/* Arguments, settings, and what each call promises about a block. */
#include "tests/mpool/fixture.h"

static const size_t sizes[] = { 1, 100, 4 * KIB, 60 * KIB, 64 * KIB + 1, 3 * MIB };

TEST(bad_requests_change_nothing)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *memory = &memory;

	/* A block in a bin, so that the quick path could be tempted. */
	hugepin_mpool_free(pool, take(pool, 1));
	FAILS(hugepin_mpool_alloc(NULL, 1, 0, &memory), -EINVAL, "pool");
	FAILS(hugepin_mpool_alloc(pool, 1, 0, NULL), -EINVAL, "memory");
	FAILS(hugepin_mpool_alloc(pool, 0, 0, &memory), -EINVAL, "size");
	FAILS(hugepin_mpool_alloc(pool, 1, 24, &memory), -EINVAL, "alignment");
	FAILS(hugepin_mpool_alloc(pool, SIZE_MAX, 0, &memory), -ENOMEM, "address space");
	FAILS(hugepin_mpool_alloc(pool, 1, SIZE_MAX / 2 + 1, &memory), -ENOMEM,
	      "aligned");
	FAILS(hugepin_mpool_alloc_region(pool, 1, 0, &memory, NULL), -EINVAL, "NULL");
	FAILS(hugepin_mpool_realloc(pool, 1, 0, &memory), -EINVAL, "no live block");
	FAILS(hugepin_mpool_query(pool, &memory, NULL), -ENOENT, "not in this pool");
	FAILS(hugepin_mpool_get_stats(pool, NULL), -EINVAL, "NULL");
	if (SIZE_MAX > UINT32_MAX)
		FAILS(hugepin_mpool_alloc(pool, SIZE_MAX / 4, 0, &memory), -ENOMEM,
		      "cannot get");
	hugepin_mpool_free(pool, NULL);
	hugepin_mpool_free(NULL, &memory);

	ck_assert_ptr_eq(memory, &memory);
	ck_assert_uint_eq(pool_stats(pool).live_blocks + pool_stats(pool).bad_frees, 0);
	end_pool(pool);
}

TEST(bad_settings_are_named)
{
	struct hugepin_mpool *pool = NULL;

	FAILS(hugepin_mpool_create(NULL, NULL), -EINVAL, "pool");
	FAILS(hugepin_mpool_create(&(struct hugepin_mpool_attr){ .size = 8 }, &pool),
	      -EINVAL, "size");
	FAILS(hugepin_mpool_create(ATTR(.flags = 4), &pool), -EINVAL, "flags");
	FAILS(hugepin_mpool_create(ATTR(.access = 16), &pool), -EINVAL, "access");
	FAILS(hugepin_mpool_create(ATTR(.page_size = 2), &pool), -EINVAL, "page_size");
	FAILS(hugepin_mpool_create(ATTR(.page_size = 3 * MIB), &pool), -EINVAL,
	      "page_size");
	FAILS(hugepin_mpool_create(ATTR(.mount = "/"), &pool), -EINVAL, "hugetlbfs");
	FAILS(hugepin_mpool_create(ATTR(.mount = "/no/such"), &pool), -ENOENT,
	      "/no/such");
	FAILS(hugepin_mpool_create(ATTR(.max_bytes = 1, .reserve_bytes = 2), &pool),
	      -EINVAL, "max_bytes");
	FAILS(hugepin_mpool_create(ATTR(.numa = 99), &pool), -EINVAL, "numa");
	FAILS(hugepin_mpool_create(ATTR(.node = 1), &pool), -EINVAL, "HUGEPIN_NUMA_NODE");
	FAILS(hugepin_mpool_create(ATTR(.numa = HUGEPIN_NUMA_NODE, .node = -1), &pool),
	      -EINVAL, "node -1");
	FAILS(hugepin_mpool_create(ATTR(.numa = HUGEPIN_NUMA_DEVICE, .device = ".."),
				   &pool),
	      -ENODEV, "..");
	ck_assert_ptr_null(pool);
}

TEST(attributes_of_older_and_newer_headers_work)
{
	struct {
		struct hugepin_mpool_attr attr;
		uint64_t future;
	} both;
	struct hugepin_mpool *pool;

	memset(&both, 0xff, sizeof(both));
	memset(&both, 0, offsetof(struct hugepin_mpool_attr, mount));
	both.attr.size = offsetof(struct hugepin_mpool_attr, mount);
	pool = new_pool(&both.attr);
	take_and_touch(pool, 100);
	end_pool(pool);

	memset(&both, 0, sizeof(both));
	both.attr.size = sizeof(both);
	end_pool(new_pool(&both.attr));
	both.future = 1;
	ck_assert_int_eq(hugepin_mpool_create(&both.attr, &pool), -E2BIG);
}

TEST(bad_variables_are_named_unless_the_program_chose)
{
	static const char *const nodes[] = { "x", "-1", "0 1", "1x",
					     "99999999999999999999" };
	struct hugepin_mpool *pool;

	for (size_t i = 0; i < COUNT(nodes); i++) {
		setenv("HUGEPIN_NODE", nodes[i], 1);
		FAILS(hugepin_mpool_create(NULL, &pool), -EINVAL, "HUGEPIN_NODE");
	}
	end_pool(new_pool(ATTR(.numa = HUGEPIN_NUMA_LOCAL)));
	setenv("HUGEPIN_NODE", " Local\r\n", 1);
	end_pool(new_pool(NULL));

	setenv("HUGEPIN_PAGE_SIZE", "2X", 1);
	FAILS(hugepin_mpool_create(NULL, &pool), -EINVAL, "HUGEPIN_PAGE_SIZE");
	setenv("HUGEPIN_PAGE_SIZE", "3M", 1);
	FAILS(hugepin_mpool_create(NULL, &pool), -EINVAL, "HUGEPIN_PAGE_SIZE");
	end_pool(new_pool(ATTR(.page_size = 2 * MIB)));
}

LOOP_TEST(every_alignment_is_honoured, COUNT(sizes))
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *memory;

	for (size_t alignment = 1; alignment <= 256 * MIB; alignment *= 2) {
		OK(hugepin_mpool_alloc(pool, sizes[_i], alignment, &memory));
		ck_assert_uint_eq((uintptr_t)memory % alignment + (uintptr_t)memory % 64,
				  0);
		ck_assert_uint_ge(hugepin_mpool_usable_size(pool, memory), sizes[_i]);
		if (alignment > 64 * KIB)
			hugepin_mpool_free(pool, memory);
	}
	/* A large alignment costs address space, not memory. */
	ck_assert_uint_le(pool_stats(pool).peak_mapped_bytes, 17 * sizes[_i] + 2 * CHUNK);
	end_pool(pool);
}

TEST(an_aligned_block_is_reused)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *memory;

	for (int i = 0; i < 10; i++) {
		OK(hugepin_mpool_alloc(pool, 2 * MIB, 2 * MIB, &memory));
		hugepin_mpool_free(pool, memory);
	}
	ck_assert_uint_eq(pool_stats(pool).maps, 1);
	end_pool(pool);
}

LOOP_TEST(zalloc_clears_a_used_block, COUNT(sizes))
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *dirty = memset(take(pool, sizes[_i]), 0xa5, sizes[_i]), *memory;

	hugepin_mpool_free(pool, dirty);
	OK(hugepin_mpool_zalloc(pool, sizes[_i], 0, &memory));
	ck_assert_ptr_eq(memory, dirty);
	ck_assert(is_filled(memory, sizes[_i], 0));
	end_pool(pool);
}

LOOP_TEST(bad_frees_are_counted_and_corrupt_nothing, COUNT(sizes))
{
	struct hugepin_mpool *pool = new_pool(NULL), *other = new_pool(NULL);
	char *live = take(pool, sizes[_i]), *dead = take(pool, sizes[_i]);
	char *foreign = take(other, sizes[_i]),
	     *inside = live + (sizes[_i] > 64 ? 64 : 1);
	char *bad[] = { dead,	 live + 1,	inside,
			foreign, (char *)&pool, (char *)UINTPTR_MAX };

	hugepin_mpool_free(pool, dead);
	for (size_t i = 0; i < COUNT(bad); i++) {
		ck_assert_uint_eq(hugepin_mpool_usable_size(pool, bad[i]), 0);
		ck_assert_int_eq(hugepin_mpool_contains(pool, bad[i]), i < 3);
		hugepin_mpool_free(pool, bad[i]);
		assert_says(hugepin_last_error(),
			    i < 3 ? "free already" : "not in this pool");
		ck_assert_uint_eq(pool_stats(pool).bad_frees, i + 1);
	}
	/* Again once the block has left its bin, and perhaps its chunk has gone. */
	hugepin_mpool_trim(pool);
	hugepin_mpool_free(pool, dead);
	ck_assert_uint_eq(pool_stats(pool).bad_frees, COUNT(bad) + 1);

	ck_assert_uint_eq(pool_stats(pool).live_blocks, 1);
	dead = take(pool, sizes[_i]);
	ck_assert(dead != live && dead != take(pool, sizes[_i]));
	end_pool(pool);
	end_pool(other);
}

__attribute__((no_sanitize_address)) static void scribble(struct iovec range)
{
	for (size_t i = 0; i < range.iov_len / sizeof(uint64_t); i++)
		((volatile uint64_t *)range.iov_base)[i] = UINT64_MAX;
}

TEST(a_stray_write_cannot_corrupt_the_pool)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *blocks[64];

	for (size_t i = 0; i < COUNT(blocks); i++)
		blocks[i] = take(pool, sizes[i % 5]);
	for (size_t i = 0; i < COUNT(blocks); i += 2)
		hugepin_mpool_free(pool, blocks[i]);
	scribble(pool_info(pool, blocks[1]).chunk);
	for (size_t i = 0; i < COUNT(blocks); i += 2) {
		hugepin_mpool_free(pool, blocks[i + 1]);
		take_and_touch(pool, sizes[i % 5]);
	}
	ck_assert_uint_eq(pool_stats(pool).bad_frees, 0);
	end_pool(pool);
}

TEST(failed_realloc_keeps_the_block)
{
	struct hugepin_mpool *pool = new_pool(ATTR(.max_bytes = 2 * MIB));
	void *old = memset(take(pool, 2 * MIB), 7, 2 * MIB), *memory = old;

	FAILS(hugepin_mpool_realloc(pool, 3 * MIB, 0, &memory), -ENOMEM, "max_bytes");
	/* Shrinking needs no room. */
	OK(hugepin_mpool_realloc(pool, 100, 0, &memory));
	ck_assert_ptr_eq(memory, old);
	ck_assert(is_filled(memory, 100, 7));
	end_pool(pool);
}

TEST(growing_in_small_steps_moves_seldom)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	void *memory = take(pool, 1);
	unsigned moves = 0;

	if (hugepin_mpool_usable_size(pool, memory) == 1)
		SKIP("under a memory checker every realloc moves");
	for (size_t size = KIB; size <= 16 * MIB; size += KIB) {
		void *old = memory;

		REQUIRE(hugepin_mpool_realloc(pool, size, 0, &memory) == 0);
		moves += memory != old;
	}
	ck_assert_uint_lt(moves, 100);
	end_pool(pool);
}
