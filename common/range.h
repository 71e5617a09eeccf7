/* Address ranges. Both ends are inclusive, so the last page of memory needs no care. */
#pragma once

#include <sys/param.h>

#include "common/common.h"

struct hp_range {
	uintptr_t first, last;
};

#define HP_EVERYWHERE ((struct hp_range){ 0, UINTPTR_MAX })

/* @length is not 0. A range that would wrap ends at the top of memory. */
static inline struct hp_range hp_range_at(uintptr_t address, size_t length)
{
	return (struct hp_range){ address, address + MIN(length - 1, ~address) };
}

static inline size_t hp_range_length(struct hp_range range)
{
	return range.last - range.first + 1;
}

static inline bool hp_range_overlaps(struct hp_range a, struct hp_range b)
{
	return a.first <= b.last && b.first <= a.last;
}

static inline bool hp_range_contains(struct hp_range outer, struct hp_range inner)
{
	return outer.first <= inner.first && inner.last <= outer.last;
}

static inline bool hp_range_equals(struct hp_range a, struct hp_range b)
{
	return a.first == b.first && a.last == b.last;
}

static inline struct hp_range hp_range_hull(struct hp_range a, struct hp_range b)
{
	return (struct hp_range){ MIN(a.first, b.first), MAX(a.last, b.last) };
}

static inline struct hp_range hp_range_pages(struct hp_range range, size_t page_size)
{
	return (struct hp_range){ hp_round_down(range.first, page_size),
				  range.last | (page_size - 1) };
}
