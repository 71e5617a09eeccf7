#include <limits.h>

#include "rcache/index.h"

/* The word before a node counts its entries in use, or links it to the next free node. */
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
	for (uint32_t i = 0; filling && i < hp_index_width(level); i++)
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
	if (level + 1 >= HP_INDEX_LEVELS || !is_node(child))
		return;
	for (uint32_t i = 0; *header_of(index, child); i++)
		replace(index, child, level + 1, &entries_of(index)[child + i], 0);
	*header_of(index, child) = index->free_nodes[level + 1];
	index->free_nodes[level + 1] = child;
}

static uintptr_t mask_of(unsigned level)
{
	return ((uintptr_t)1 << hp_index_shifts[level + 1]) - 1;
}

static void assign_leaves(struct hp_index *index, uint32_t node, struct hp_range pages,
			  uint32_t value)
{
	_Atomic uint32_t *entry =
		hp_index_entry(entries_of(index), node, LEAF, pages.first);
	_Atomic uint32_t *last =
		hp_index_entry(entries_of(index), node, LEAF, pages.last);
	uint32_t used = *header_of(index, node);

	for (; entry <= last; entry++) {
		used += (uint32_t)(!!value - !!load(entry));
		atomic_store_explicit(entry, value, memory_order_release);
	}
	*header_of(index, node) = used;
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

static void assign_level_2(struct hp_index *index, uint32_t node, struct hp_range pages,
			   uint32_t value)
{
	assign(index, node, 2, pages, value, assign_leaves);
}

static void assign_level_1(struct hp_index *index, uint32_t node, struct hp_range pages,
			   uint32_t value)
{
	assign(index, node, 1, pages, value, assign_level_2);
}

void hp_index_assign(struct hp_index *index, uint32_t root, struct hp_range pages,
		     uint32_t number)
{
	uintptr_t top =
		UINTPTR_MAX >> (sizeof(uintptr_t) * CHAR_BIT - HP_INDEX_ADDRESS_BITS);

	pages.last = MIN(pages.last, top);
	if (root && pages.first <= top)
		assign(index, root, 0, pages, number ? number * 2 + 1 : 0,
		       assign_level_1);
}
