/* State that a child does not inherit, the clock, and waiting without a lock. */
#pragma once

#include <time.h>

#include "common/common.h"

/*
 * Returns *@slot, first pointing it at @size zeroed bytes if it is NULL. Every kind of
 * fork zeroes them again in the child, so zero must be their initial state; that holds
 * for glibc's mutexes and condition variables. Returns NULL without memory.
 */
void *hp_process_state(void *_Atomic *slot, size_t size);

/* No call of ours is a point of cancellation. Pass the result to hp_allow_cancel(). */
int hp_forbid_cancel(void);
void hp_allow_cancel(int state);

uint64_t hp_clock_ns(clockid_t clock); /* 0 if it cannot be read */
uint64_t hp_now_ns(void);

void hp_sleep_us(long microseconds);

/* One round of waiting for another thread: early rounds yield, later ones sleep. */
void hp_pause(unsigned round);
