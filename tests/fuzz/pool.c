/* A pool on the first cache: its blocks are apart, keep their bytes, and stay pinned. */
#include "tests/fuzz/model.h"

enum { MOST_BLOCKS = 32, SIZE_BITS = 22, ALIGNMENT_BITS = 16, LEAST_ALIGNMENT = 64 };

struct block {
	struct hp_range bytes;
	uint8_t mark; /* in its first and last byte */
};

static struct hugepin_mpool *pool;
static unsigned pool_access, asked_access;
static struct block blocks[MOST_BLOCKS];
static size_t block_count;

static bool may_fail(void)
{
	const struct amount *limit = &model.caches[0].limit;

	return model.allocation_failed || model.pin_failed || model.max_length ||
	       limit->bytes || limit->regions || model.budget.bytes ||
	       model.budget.regions || model.device.bytes ||
	       model.device.regions <= MOST_HOLDS + MOST_BLOCKS;
}

static void create(void)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr),
					   .rcache = model.caches[0].real };
	int err;

	attr.access = (unsigned)choose(ACCESS_SETS);
	attr.max_idle_bytes = choose(2);
	asked_access = pool_access = attr.access | HUGEPIN_ACCESS_LOCAL_WRITE;
	err = CALL(hugepin_mpool_create(&attr, &pool));
	EXPECT(!err || (err == -ENOMEM && model.allocation_failed && !pool));
}

static void allocate(void)
{
	size_t size = 1 + choose((size_t)1 << choose(SIZE_BITS + 1));
	size_t alignment = (size_t)1 << choose(ALIGNMENT_BITS + 1) >> 1;
	struct block block = { .mark = (uint8_t)model.step };
	void *memory = NULL;
	int err;

	model.pool_is_growing = true;
	err = CALL(hugepin_mpool_alloc(pool, size, alignment, &memory));
	model.pool_is_growing = false;
	if (err) {
		EXPECT(may_fail() && !memory);
		return;
	}
	block.bytes = hp_range_at((uintptr_t)memory, size);
	EXPECT(block.bytes.first % MAX(alignment, LEAST_ALIGNMENT) == 0);
	for (size_t i = 0; i < block_count; i++)
		EXPECT(!hp_range_overlaps(blocks[i].bytes, block.bytes));
	*(uint8_t *)block.bytes.first = *(uint8_t *)block.bytes.last = block.mark;
	blocks[block_count++] = block;
}

static void release(struct block *block)
{
	void *memory = (void *)block->bytes.first;

	*block = blocks[--block_count];
	CALL_VOID(hugepin_mpool_free(pool, memory));
}

static void get_part(struct hp_range bytes)
{
	unsigned access = (unsigned)choose(ACCESS_SETS);

	bytes.first += choose(hp_range_length(bytes));
	bytes.last -= choose(hp_range_length(bytes));
	if (choose(2))
		access &= pool_access;
	asked_access |= access;
	get(0, bytes, access);
}

static bool is_held(void)
{
	FOR_PINS(pin) {
		if (pin->holds && !hp_range_overlaps(pin->pages, model.space))
			return true;
	}
	return false;
}

static struct hugepin_mpool_stats read_pool_stats(void)
{
	struct hugepin_mpool_stats stats = { .size = sizeof(stats) };

	EXPECT(CALL(hugepin_mpool_get_stats(pool, &stats)) == 0 && !stats.bad_frees);
	return stats;
}

/* How much of @bytes is pinned for the pool. A chunk may be pinned in several pieces. */
static size_t count_chunk_bytes(struct hp_range bytes)
{
	size_t count = 0;

	FOR_PINS(pin) {
		if (pin->chunk && hp_range_overlaps(pin->pages, bytes))
			count += MIN(pin->pages.last, bytes.last) -
				 MAX(pin->pages.first, bytes.first) + 1;
	}
	return count;
}

static void trim(void)
{
	uint64_t before = read_pool_stats().mapped_bytes, after;
	size_t unmapped;

	CALL_VOID(unmapped = hugepin_mpool_trim(pool));
	after = read_pool_stats().mapped_bytes;
	EXPECT(before - after == unmapped);
	if (!is_held())
		EXPECT(after == count_chunk_bytes(HP_EVERYWHERE) &&
		       !after == !block_count);
}

void pool_destroy(void)
{
	bool held = is_held();

	if (!pool)
		return;
	EXPECT(CALL(hugepin_mpool_destroy(pool)) == (held ? -EBUSY : 0));
	if (held)
		return;
	pool = NULL;
	block_count = 0;
	FOR_PINS(pin)
		EXPECT(hp_range_overlaps(pin->pages, model.space));
}

void step_pool(void)
{
	size_t action = choose(16);

	/* A chunk could land on addresses that were made up. */
	if (!model.real_memory)
		return;
	if (!pool)
		create();
	else if (action == 0)
		pool_destroy();
	else if (action == 1)
		trim();
	else if (!block_count || (action < 7 && block_count < MOST_BLOCKS))
		allocate();
	else if (action < 11)
		release(&blocks[choose(block_count)]);
	else if (action == 11)
		invalidate(0, blocks[choose(block_count)].bytes);
	else
		get_part(blocks[choose(block_count)].bytes);
}

void pool_check(void)
{
	if (!pool)
		return;
	EXPECT(CALL(hugepin_mpool_check(pool)) == 0);
	EXPECT(read_pool_stats().live_blocks == block_count);
	FOR_PINS(pin) {
		if (!hp_range_overlaps(pin->pages, model.space))
			EXPECT(!(pin->access & ~asked_access));
		EXPECT(!pin->chunk || pin->access == pool_access);
	}
	for (const struct block *block = blocks; block < blocks + block_count; block++) {
		EXPECT(count_chunk_bytes(block->bytes) == hp_range_length(block->bytes));
		EXPECT(*(uint8_t *)block->bytes.first == block->mark);
		EXPECT(*(uint8_t *)block->bytes.last == block->mark);
	}
}
