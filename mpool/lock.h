/*
 * A lock for a few dozen instructions, which is seldom contended. Taking and releasing it
 * costs one atomic exchange; with a mutex's two, locking was half of a large allocation.
 */
#pragma once

#include <stdatomic.h>

#include "common/process.h"

enum { HP_LOCK_SPINS = 1000 };

struct hp_lock {
	atomic_bool is_taken;
};

/* Returns whether it had to wait. */
static inline bool hp_lock(struct hp_lock *lock)
{
	unsigned looks = 0;

	while (hp_unlikely(
		atomic_exchange_explicit(&lock->is_taken, true, memory_order_acquire))) {
		do {
			if (++looks > HP_LOCK_SPINS)
				hp_pause(looks - HP_LOCK_SPINS);
		} while (atomic_load_explicit(&lock->is_taken, memory_order_relaxed));
	}
	return looks;
}

static inline void hp_unlock(struct hp_lock *lock)
{
	atomic_store_explicit(&lock->is_taken, false, memory_order_release);
}
