/* Seeded pseudo-random numbers (SplitMix64) that are the same on every machine. */
#pragma once

#include <stdint.h>

/* Any @state will do as a seed. */
static inline uint64_t random_next(uint64_t *state)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15u;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
	return bits ^ bits >> 31;
}
