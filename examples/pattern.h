/* Bytes that differ by place and by seed, so that a stale or shifted page shows. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline unsigned char pattern_byte(size_t offset, size_t seed)
{
	return (unsigned char)(offset % 251 + seed);
}

static inline void pattern_fill(void *memory, size_t length, size_t seed)
{
	for (size_t i = 0; i < length; i++)
		((unsigned char *)memory)[i] = pattern_byte(i, seed);
}

static inline bool pattern_matches(const void *memory, size_t length, size_t seed)
{
	for (size_t i = 0; i < length; i++) {
		if (((const unsigned char *)memory)[i] != pattern_byte(i, seed))
			return false;
	}
	return true;
}
