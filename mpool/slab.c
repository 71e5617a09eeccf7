/*
 * Moves small blocks between slabs and threads' bins. Size classes step by a grain up to
 * 1 KiB, and then eight times to each doubling. A slab is the fewest units that its
 * blocks fill exactly, so it has at most 64 of them.
 */
#include <string.h>

#include "mpool/pool.h"

enum { STEPS = 8 };

size_t hp_class_size(unsigned size_class)
{
	if (size_class < STEPS)
		return (size_t)(size_class + 1) * HP_GRAIN;
	return (size_t)(size_class % STEPS + STEPS + 1) * HP_GRAIN
	       << (size_class / STEPS - 1);
}

void hp_classes_init(struct hugepin_mpool *pool)
{
	uint8_t size_class = 0;

	for (size_t grain = 0; grain < HP_COUNT(pool->classes); grain++) {
		if (grain * HP_GRAIN >= hp_class_size(size_class))
			size_class++;
		pool->classes[grain] = size_class;
	}
}

static unsigned blocks_per_slab(unsigned size_class)
{
	return HP_UNIT >> __builtin_ctzl(hp_class_size(size_class) | HP_UNIT);
}

size_t hp_slab_length(unsigned size_class)
{
	return hp_class_size(size_class) * blocks_per_slab(size_class);
}

static uint64_t all_blocks(unsigned size_class)
{
	return UINT64_MAX >> (64 - blocks_per_slab(size_class));
}

/* The caller holds the owner's lock, or has stopped the threads. */
static void hand_out(struct hp_thread *thread, struct hp_span *slab, unsigned size_class)
{
	struct hp_bin *bin = &thread->bins[size_class];
	size_t size = hp_class_size(size_class);

	while (slab->free_blocks && bin->count < HP_BIN_DEPTH / 2) {
		size_t offset =
			slab->offset + size * (size_t)__builtin_ctzll(slab->free_blocks);
		hp_tag *tag = &slab->chunk->tags[offset / HP_GRAIN];

		slab->free_blocks &= slab->free_blocks - 1;
		hp_tag_write(tag, thread->mark);
		bin->blocks[bin->count++] =
			(struct hp_block){ slab->chunk->mapping.base + offset, tag };
	}
	slab->owner->blocks_out += bin->count;
	slab->owner->bytes_out += bin->count * size;
	if (!slab->free_blocks)
		LIST_REMOVE(slab, link);
}

static struct hp_span *new_slab(struct hugepin_mpool *pool, struct hp_thread *thread,
				const struct hp_request *request)
{
	struct hp_span *slab = hp_heap_take(pool, thread, request);

	if (slab) {
		slab->owner = &thread->slabs;
		slab->free_blocks = all_blocks(request->size_class);
		LIST_INSERT_HEAD(&thread->slabs.partial[request->size_class], slab, link);
	}
	return slab;
}

static struct hp_span *any_partial_slab(const struct hugepin_mpool *pool,
					unsigned size_class)
{
	struct hp_thread *thread;

	LIST_FOREACH(thread, &pool->thread_list, link) {
		if (!LIST_EMPTY(&thread->slabs.partial[size_class]))
			return LIST_FIRST(&thread->slabs.partial[size_class]);
	}
	return NULL;
}

bool hp_bin_refill(struct hugepin_mpool *pool, struct hp_thread *thread,
		   const struct hp_request *request)
{
	struct hp_span *slab;

	hp_lock(&thread->slabs.lock);
	slab = LIST_FIRST(&thread->slabs.partial[request->size_class]);
	if (!slab)
		slab = new_slab(pool, thread, request);
	if (!slab && request->is_thorough && pool->is_tight)
		slab = any_partial_slab(pool, request->size_class);
	if (slab)
		hand_out(thread, slab, request->size_class);
	hp_unlock(&thread->slabs.lock);
	return slab;
}

/* The caller holds the owner's lock. */
static void take_back(struct hugepin_mpool *pool, struct hp_span *slab, size_t offset,
		      unsigned size_class)
{
	uint32_t size = (uint32_t)hp_class_size(size_class);

	if (!slab->free_blocks)
		LIST_INSERT_HEAD(&slab->owner->partial[size_class], slab, link);
	slab->free_blocks |= UINT64_C(1) << (uint32_t)(offset - slab->offset) / size;
	slab->owner->blocks_out--;
	slab->owner->bytes_out -= size;
	if (slab->free_blocks == all_blocks(size_class)) {
		LIST_REMOVE(slab, link);
		hp_heap_give_slab(pool, slab);
	}
}

void hp_bin_flush(struct hugepin_mpool *pool, struct hp_thread *thread,
		  unsigned size_class, size_t count)
{
	struct hp_bin *bin = &thread->bins[size_class];
	struct hp_slabs *locked = NULL;

	for (const struct hp_block *block = bin->blocks; block < bin->blocks + count;
	     block++) {
		struct hp_chunk *chunk = hp_chunks_find(pool, block->memory);
		size_t offset = hp_chunk_offset(chunk, block->memory);
		uint16_t mark = thread->mark;
		struct hp_span *slab;

		if (!atomic_compare_exchange_strong(block->tag, &mark, 0)) {
			pool->bad_frees++;
			continue;
		}
		slab = chunk->spans[offset / HP_UNIT];
		if (!locked || slab->owner != locked) {
			if (locked)
				hp_unlock(&locked->lock);
			locked = slab->owner;
			hp_lock(&locked->lock);
		}
		take_back(pool, slab, offset, size_class);
	}
	if (locked)
		hp_unlock(&locked->lock);
	bin->count -= count;
	memmove(bin->blocks, bin->blocks + count, bin->count * sizeof(*bin->blocks));
}

void hp_bins_drain(struct hugepin_mpool *pool)
{
	struct hp_thread *thread;

	LIST_FOREACH(thread, &pool->thread_list, link) {
		for (unsigned size_class = 0; size_class < HP_CLASSES; size_class++)
			hp_bin_flush(pool, thread, size_class,
				     thread->bins[size_class].count);
	}
}
