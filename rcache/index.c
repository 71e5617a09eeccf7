#include <limits.h>

#include "rcache/index.h"

/*
 * The word before a node counts its entries in use, or for a leaf has a bit for each. In
 * a free node it links to the next.
 */
enum { HEADER_WORDS = 2 /* offsets stay even */, BYTES_PER_REGION = 160 };
enum { LEAF = HP_INDEX_LEVELS - 1 };

static _Atomic uint32_t *entries_of(const struct hp_index *index)
{
	return (_Atomic uint32_t *)index->array.base;
}

static uint32_t *header_of(const struct hp_index *index, uint32_t node)
{
	return (uint32_t *)index->array.base + node - 1;
}

static bool is_node(uint32_t entry)
{
	return entry && !(entry & 1);
}

static uint32_t load(const _Atomic uint32_t *entry)
{
	return atomic_load_explicit(entry, memory_order_relaxed);
}

static void store(struct hp_index *index, uint32_t node, _Atomic uint32_t *entry,
		  uint32_t value)
{
	*header_of(index, node) += (uint32_t)(!!value - !!load(entry));
	atomic_store_explicit(entry, value, memory_order_release);
}

size_t hp_index_size(size_t regions, size_t roots)
{
	size_t root_bytes = (hp_index_width(0) + HEADER_WORDS) * sizeof(uint32_t);

	return regions * BYTES_PER_REGION + (roots + 1) * root_bytes + (1 << 20);
}

static uintptr_t mask_of(unsigned level)
{
	return ((uintptr_t)1 << hp_index_shifts[level + 1]) - 1;
}

static size_t leaf_position(uintptr_t address)
{
	return (address & mask_of(LEAF - 1)) >> hp_index_shifts[LEAF + 1];
}

/* @pages lie in one leaf. */
static uint32_t leaf_bits(struct hp_range pages)
{
	return (2U << leaf_position(pages.last)) - (1U << leaf_position(pages.first));
}

static inline void assign_leaves(struct hp_index *index, uint32_t node,
				 struct hp_range pages, uint32_t value)
{
	_Atomic uint32_t *entries = &entries_of(index)[node];
	size_t last = leaf_position(pages.last);
	uint32_t *header = header_of(index, node);

	*header = value ? *header | leaf_bits(pages) : *header & ~leaf_bits(pages);
	/* Storing an entry again costs less than a loop whose end cannot be predicted. */
	for (size_t at = leaf_position(pages.first); at <= last; at += 4) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			atomic_store_explicit(&entries[MIN(at + i, last)], value,
					      memory_order_release);
	}
}

static uint32_t new_node(struct hp_index *index, unsigned level, uint32_t filling)
{
	uint32_t node = index->free_nodes[level];

	if (node) {
		index->free_nodes[level] = *header_of(index, node);
	} else {
		node = index->used + HEADER_WORDS;
		if (!hp_array_ensure(&index->array,
				     ((size_t)node + hp_index_width(level)) *
					     sizeof(uint32_t))) {
			index->lossy = true;
			return 0;
		}
		index->used = node + hp_index_width(level);
	}
	*header_of(index, node) = 0;
	if (filling && level == LEAF)
		assign_leaves(index, node, HP_EVERYWHERE, filling);
	for (uint32_t i = 0; filling && level < LEAF && i < hp_index_width(level); i++)
		store(index, node, &entries_of(index)[node + i], filling);
	return node;
}

bool hp_index_prepare(struct hp_index *index)
{
	index->used = MAX(hp_index_width(0), hp_index_width(1));
	return hp_array_ensure(&index->array, index->used * sizeof(uint32_t));
}

uint32_t hp_index_add_root(struct hp_index *index)
{
	return new_node(index, 0, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than HP_INDEX_LEVELS */
static void replace(struct hp_index *index, uint32_t node, unsigned level,
		    _Atomic uint32_t *entry, uint32_t value)
{
	uint32_t child = load(entry);

	store(index, node, entry, value);
	if (level >= LEAF || !is_node(child))
		return;
	if (level + 1 == LEAF && *header_of(index, child))
		assign_leaves(index, child, HP_EVERYWHERE, 0);
	for (uint32_t i = 0; *header_of(index, child); i++)
		replace(index, child, level + 1, &entries_of(index)[child + i], 0);
	*header_of(index, child) = index->free_nodes[level + 1];
	index->free_nodes[level + 1] = child;
}

bool hp_index_is_clear(const struct hp_index *index, uint32_t root, struct hp_range pages)
{
	for (;;) {
		uint32_t entry = root;
		unsigned level;
		uintptr_t end;

#pragma GCC unroll 4
		for (level = 0; level < LEAF; level++) {
			entry = load(hp_index_entry(entries_of(index), entry, level,
						    pages.first));
			if (!is_node(entry))
				break;
		}
		end = MIN(pages.first | mask_of(MIN(level, LEAF - 1)), pages.last);
		if (level == LEAF)
			entry = *header_of(index, entry) &
				leaf_bits((struct hp_range){ pages.first, end });
		if (entry || end == pages.last)
			return !entry;
		pages.first = end + 1;
	}
}

typedef void assign_fn(struct hp_index *index, uint32_t node, struct hp_range pages,
		       uint32_t value);

/* Inlined into one function for each level, where the shifts are constants. */
static inline __attribute__((always_inline)) void
assign(struct hp_index *index, uint32_t node, unsigned level, struct hp_range pages,
       uint32_t value, assign_fn *assign_below)
{
	_Atomic uint32_t *entry =
		hp_index_entry(entries_of(index), node, level, pages.first);

	for (;; entry++) {
		struct hp_range part = { pages.first,
					 MIN(pages.first | mask_of(level), pages.last) };
		uint32_t child = load(entry);

		if (part.last - part.first == mask_of(level)) {
			replace(index, node, level, entry, value);
		} else if (child != value) {
			/* Without memory for a node, the whole entry is forgotten. */
			if (!is_node(child)) {
				child = new_node(index, level + 1, child);
				store(index, node, entry, child);
			}
			if (child)
				assign_below(index, child, part, value);
			if (child && !*header_of(index, child))
				replace(index, node, level, entry, 0);
		}
		if (part.last == pages.last)
			return;
		pages.first = part.last + 1;
	}
}

static inline __attribute__((always_inline)) void assign_level_2(struct hp_index *index,
								 uint32_t node,
								 struct hp_range pages,
								 uint32_t value)
{
	assign(index, node, 2, pages, value, assign_leaves);
}

static void assign_level_1(struct hp_index *index, uint32_t node, struct hp_range pages,
			   uint32_t value)
{
	assign(index, node, 1, pages, value, assign_level_2);
}

/* Returns false if the levels above have to change too. */
static bool assign_in_block(struct hp_index *index, uint32_t root, struct hp_range pages,
			    uint32_t value)
{
	uint32_t node = hp_index_descend(entries_of(index), root, 0, 2, pages.first);

	if (!is_node(node) || (pages.first ^ pages.last) > mask_of(1) ||
	    pages.last - pages.first == mask_of(1))
		return false;
	assign_level_2(index, node, pages, value);
	return *header_of(index, node);
}

static __attribute__((noinline)) void assign_from_root(struct hp_index *index,
						       uint32_t root,
						       struct hp_range pages,
						       uint32_t value)
{
	assign(index, root, 0, pages, value, assign_level_1);
}

void hp_index_assign(struct hp_index *index, uint32_t root, struct hp_range pages,
		     uint32_t number)
{
	uintptr_t top =
		UINTPTR_MAX >> (sizeof(uintptr_t) * CHAR_BIT - HP_INDEX_ADDRESS_BITS);
	uint32_t value = number ? number * 2 + 1 : 0;

	pages.last = MIN(pages.last, top);
	if (root && pages.first <= top && !assign_in_block(index, root, pages, value))
		assign_from_root(index, root, pages, value);
}
