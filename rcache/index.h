/*
 * A page table from addresses to region numbers, which hits read without a lock.
 *
 * An entry is 0, a region (its number * 2 + 1), or the offset of a node of the next
 * level. Writers hold the cache's lock and store with release. A node is reused only at
 * its own level, so a reader that races gets some region, and must check that region
 * itself. The index lacks a region only if it ran out of memory or address bits.
 *
 * Shortcuts are copies of entries of level 1, filed by a few bits of the address. They
 * save a hit half the walk, and may be out of date or another address's.
 */
#pragma once

#include <stdatomic.h>

#include "common/range.h"
#include "rcache/arena.h"

enum { HP_INDEX_LEVELS = 4, HP_INDEX_ADDRESS_BITS = sizeof(void *) == 4 ? 32 : 48 };

enum { HP_SHORTCUT_LEVEL = 2, HP_SHORTCUTS = 4096 };

/* An entry of level n spans 1 << hp_index_shifts[n + 1] bytes. */
static const unsigned hp_index_shifts[] = { HP_INDEX_ADDRESS_BITS, 30, 21, 16, 12 };

struct hp_index {
	struct hp_array array; /* of entries; its first node stays zero */
	uint32_t used;
	bool lossy; /* it has run out of memory */
	uint32_t free_nodes[HP_INDEX_LEVELS];
};

static inline uint32_t hp_index_width(unsigned level)
{
	return UINT32_C(1) << (hp_index_shifts[level] - hp_index_shifts[level + 1]);
}

static inline _Atomic uint32_t *hp_index_entry(_Atomic uint32_t *entries, uint32_t node,
					       unsigned level, uintptr_t address)
{
	return &entries[node + ((address >> hp_index_shifts[level + 1]) &
				(hp_index_width(level) - 1))];
}

/* Follows @entry, which leads to a node of level @from, down to level @to or a region. */
static inline uint32_t hp_index_descend(_Atomic uint32_t *entries, uint32_t entry,
					unsigned from, unsigned to, uintptr_t address)
{
#pragma GCC unroll 4
	for (unsigned level = from; level < to; level++) {
		if (entry & 1)
			break;
		entry = atomic_load_explicit(
			hp_index_entry(entries, entry, level, address),
			memory_order_acquire);
	}
	return entry;
}

/* Returns a region's number, or 0. */
static inline uint32_t hp_index_find(_Atomic uint32_t *entries, uint32_t root,
				     uintptr_t address)
{
	return hp_index_descend(entries, root, 0, HP_INDEX_LEVELS, address) >> 1;
}

static inline size_t hp_shortcut_of(uintptr_t address)
{
	return (address >> hp_index_shifts[HP_SHORTCUT_LEVEL]) % HP_SHORTCUTS;
}

/* The bytes to reserve for an index of @regions regions under @roots roots. */
size_t hp_index_size(size_t regions, size_t roots);

/* Makes the node at 0, which is also a root that finds nothing. */
bool hp_index_prepare(struct hp_index *index);

/* Returns a new root, or 0 without memory. */
uint32_t hp_index_add_root(struct hp_index *index);

bool hp_index_is_clear(const struct hp_index *index, uint32_t root,
		       struct hp_range pages);

/* Points @pages at region @number, or at none if that is 0. */
void hp_index_assign(struct hp_index *index, uint32_t root, struct hp_range pages,
		     uint32_t number);
