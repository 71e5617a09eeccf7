/*
 * A cache's memory: one reservation, cut into arrays that grow in place and never shrink.
 * So a reader without a lock may follow an outdated index safely, and growing never calls
 * an allocator, whose hooks may call the cache. A child sees all of it as zeroes.
 */
#pragma once

#include "common/common.h"

struct hp_array {
	char *base;
	size_t usable, reserved;
	bool hot; /* hits read it */
};

/* Reserves room for @arrays. Returns @header_size zeroed bytes, or NULL. */
void *hp_arena_create(size_t header_size, struct hp_array *arrays, size_t count);
void hp_arena_destroy(void *header);

/* For a large table that hits read at random. Only @filled bytes, to waste none. */
void hp_prefer_hugepages(void *table, size_t filled);

bool hp_array_grow(struct hp_array *array, size_t bytes);

/* Makes the first @bytes usable. New bytes are zero. */
static inline bool hp_array_ensure(struct hp_array *array, size_t bytes)
{
	return bytes <= array->usable || hp_array_grow(array, bytes);
}
