/* Seeded random calls, checked against a plain list of the blocks that should be live. */
#include <sys/param.h>

#include "tests/mpool/fixture.h"

enum { SLOTS = 256, STEPS = 20000, STEPS_PER_CHECK = 1000, MARKED = 256 };

struct slot {
	char *memory;
	size_t size, usable;
	int byte;
};

static struct slot slots[SLOTS];
static struct hugepin_mpool *pool;
static struct hugepin_rcache *cache;
static struct fake_backend fake;
static uint64_t state, bad_frees;
static bool is_capped;

static size_t below(size_t limit)
{
	return (size_t)(harness_random(&state) % limit);
}

static bool is_marked(const struct slot *slot)
{
	size_t length = MIN(slot->size, MARKED);

	return is_filled(slot->memory, length, slot->byte) &&
	       is_filled(slot->memory + slot->size - length, length, slot->byte);
}

static void adopt(struct slot *slot, char *memory, size_t size, size_t alignment)
{
	size_t length = MIN(size, MARKED);
	struct hugepin_region *region;

	*slot = (struct slot){ memory, size, hugepin_mpool_usable_size(pool, memory),
			       (int)below(256) };
	REQUIRE(slot->usable >= size && (uintptr_t)memory % MAX(alignment, 64) == 0);
	for (const struct slot *other = slots; other < slots + SLOTS; other++)
		REQUIRE(other == slot || !other->memory ||
			other->memory >= memory + slot->usable ||
			memory >= other->memory + other->usable);
	memset(memory, slot->byte, length);
	memset(memory + size - length, slot->byte, length);
	REQUIRE(hugepin_rcache_lookup(cache, memory, slot->usable, 0, &region) == 0);
	hugepin_rcache_put(cache, region);
}

static void resize(struct slot *slot)
{
	size_t size = 1 + below((size_t)1 << below(21));
	size_t alignment = below(4) ? 0 : (size_t)1 << below(18);
	struct slot old = *slot;
	void *memory = slot->memory;
	int err = hugepin_mpool_realloc(pool, size, alignment, &memory);

	if (err) {
		REQUIRE(is_capped && err == -ENOMEM && memory == slot->memory);
		return;
	}
	if (old.memory) {
		old.memory = memory;
		REQUIRE(size >= old.size ?
				is_marked(&old) :
				is_filled(memory, MIN(size, MARKED), old.byte));
	}
	adopt(slot, memory, size, alignment);
}

static void release(struct slot *slot)
{
	/* Sometimes a pointer into the block first, and the block twice. */
	if (slot->size > 1 && !below(16)) {
		hugepin_mpool_free(pool, slot->memory + 1 + below(slot->size - 1));
		hugepin_mpool_free(pool, slot->memory);
		bad_frees += 2;
	}
	hugepin_mpool_free(pool, slot->memory);
	*slot = (struct slot){ 0 };
}

static void compare(void)
{
	struct hugepin_mpool_stats stats = pool_stats(pool);
	size_t blocks = 0, bytes = 0;

	for (const struct slot *slot = slots; slot < slots + SLOTS; slot++) {
		blocks += slot->memory != NULL;
		bytes += slot->usable;
	}
	ck_assert_uint_eq(stats.live_blocks, blocks);
	ck_assert_uint_ge(stats.live_bytes, bytes);
	ck_assert_uint_eq(stats.bad_frees, bad_frees);
	ck_assert_uint_eq(stats.mapped_bytes, fake.live_bytes);
	OK(hugepin_mpool_check(pool));
}

LOOP_TEST(random_calls_agree_with_the_model, 3)
{
	state = harness_seed();
	is_capped = _i == 1;
	cache = new_cache(&fake);
	pool = new_pool(ATTR(.rcache = cache, .max_bytes = is_capped ? 6 * MIB : 0,
			     .max_idle_bytes = _i == 2,
			     .reserve_bytes = _i == 2 ? MIB : 0));
	for (int step = 1; step <= STEPS; step++) {
		struct slot *slot = &slots[below(SLOTS)];
		bool is_ebbing = step / 2500 % 2;

		REQUIRE(!slot->memory || is_marked(slot));
		if (below(10) < (is_ebbing ? 9 : 3))
			release(slot);
		else
			resize(slot);
		if (!below(2000))
			hugepin_mpool_trim(pool);
		if (step % STEPS_PER_CHECK == 0)
			compare();
	}
	for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
		release(slot);
	hugepin_mpool_trim(pool);
	compare();
	ck_assert_uint_eq(pool_stats(pool).chunks, _i == 2);
	end_pool(pool);
	OK(hugepin_rcache_destroy(cache));
}
