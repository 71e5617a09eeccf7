/*
 * Each thread's state, and stopping them all. A thread sets `entered` and reads
 * `stopped`; hp_stop() sets `stopped` and reads `entered`. membarrier() puts the fence
 * between the two steps on both sides, so one sees the other. Only the rare side pays.
 *
 * Threads that have no index, or no membarrier(), take turns as the stand-in.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/barrier.h"
#include "common/process.h"
#include "mpool/pool.h"

static struct hp_thread *add_thread(struct hugepin_mpool *pool, unsigned index)
{
	struct hp_thread *thread = aligned_alloc(HP_LINE_PAIR, sizeof(*thread));

	if (!thread)
		return NULL;
	memset(thread, 0, sizeof(*thread));
	thread->mark = (uint16_t)(HP_TAG_BINNED | index);
	thread->home = index % HP_HEAPS;
	LIST_INSERT_HEAD(&pool->thread_list, thread, link);
	return thread;
}

int hp_threads_init(struct hugepin_mpool *pool)
{
	pool->has_barrier = hp_barrier_enable();
	if (!pool->has_barrier)
		hp_notice("membarrier() is denied, so the pool's threads share one lock");
	pool->stand_in = add_thread(pool, 0);
	return pool->stand_in ? 0 : hp_fail(-ENOMEM, "no memory for a pool");
}

void hp_threads_free(struct hugepin_mpool *pool)
{
	struct hp_thread *thread, *next;

	for (thread = LIST_FIRST(&pool->thread_list); thread; thread = next) {
		next = LIST_NEXT(thread, link);
		free(thread);
	}
}

/* Takes stop_lock, and returns the calling thread's state, or else the stand-in. */
static struct hp_thread *lock_as_self(struct hugepin_mpool *pool)
{
	unsigned index = pool->has_barrier ? hp_thread_claim_index() : 0;

	pthread_mutex_lock(&pool->stop_lock);
	if (index && !pool->threads[index]) {
		pool->threads[index] = add_thread(pool, index);
		if (!pool->is_poisoned)
			pool->process->quick[index] = pool->threads[index];
	}
	return pool->threads[index] ? pool->threads[index] : pool->stand_in;
}

struct hp_thread *hp_enter_slowly(struct hugepin_mpool *pool)
{
	struct hp_thread *thread = lock_as_self(pool);

	if (thread != pool->stand_in) {
		/* Nobody is stopping us, and the lock shows this to whoever does next. */
		atomic_store_explicit(&thread->entered, true, memory_order_relaxed);
		pthread_mutex_unlock(&pool->stop_lock);
	}
	return thread;
}

struct hp_thread *hp_stop(struct hugepin_mpool *pool)
{
	struct hp_thread *self = lock_as_self(pool), *thread;
	bool alone = true;

	LIST_FOREACH(thread, &pool->thread_list, link) {
		thread->stopped = true;
		alone &= thread == self || thread == pool->stand_in;
	}
	if (!alone)
		hp_barrier();
	LIST_FOREACH(thread, &pool->thread_list, link) {
		for (unsigned round = 0; thread->entered; round++)
			hp_pause(round);
	}
	return self;
}

void hp_resume(struct hugepin_mpool *pool)
{
	struct hp_thread *thread;

	LIST_FOREACH(thread, &pool->thread_list, link)
		atomic_store_explicit(&thread->stopped, false, memory_order_release);
	pthread_mutex_unlock(&pool->stop_lock);
}
