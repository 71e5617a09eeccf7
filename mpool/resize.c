/*
 * Decides when the pool grows and shrinks. The slow steps, mapping and pinning, hold only
 * resize_lock, so other threads go on allocating from the chunks that there are.
 */
#include <errno.h>

#include "mpool/pool.h"

#define MAX_LEARNED_IDLE ((size_t)1 << 30)

int hp_resize_lock(struct hugepin_mpool *pool)
{
	int err = hp_pool_validate(pool);

	if (err)
		return err;
	if (pthread_mutex_lock(&pool->resize_lock) != 0)
		return hp_fail(-EDEADLK,
			       "a backend called the pool that it is pinning for");
	pool->cancel_state = hp_forbid_cancel();
	return 0;
}

void hp_resize_unlock(struct hugepin_mpool *pool)
{
	int state = pool->cancel_state;

	pthread_mutex_unlock(&pool->resize_lock);
	hp_allow_cancel(state);
}

void hp_reset_idle_limit(struct hugepin_mpool *pool)
{
	pool->shed_bytes = 0;
	pool->idle_limit = pool->attr.max_idle_bytes;
	if (!pool->idle_limit)
		pool->idle_limit = MAX(HP_CHUNK_SIZE, pool->sources.chosen_page_size);
}

/* Mapping again what was shed shows that the limit was too low for this program. */
static void learn_idle_limit(struct hugepin_mpool *pool, size_t length)
{
	size_t regret = MIN(length, pool->shed_bytes);

	pool->shed_bytes -= regret;
	if (!pool->attr.max_idle_bytes && pool->idle_limit < MAX_LEARNED_IDLE)
		pool->idle_limit += MIN(regret, MAX_LEARNED_IDLE - pool->idle_limit);
}

static void retire(struct hugepin_mpool *pool, size_t position)
{
	struct hp_chunk *chunk = pool->chunks[position];

	hp_heap_remove_chunk(pool, chunk);
	hp_chunks_remove(pool, position);
	LIST_INSERT_HEAD(&pool->retired, chunk, link);
}

/* With the threads stopped: leaves each heap at most @keep idle bytes. */
static void retire_idle(struct hugepin_mpool *pool, size_t keep)
{
	/* This also drops a double free's entry, which may be in an idle chunk. */
	hp_bins_drain(pool);
	for (size_t i = pool->chunk_count; i-- > 0;) {
		const struct hp_chunk *chunk = pool->chunks[i];

		if (chunk->heap->idle_bytes > keep && hp_heap_is_idle(chunk->spans[0]))
			retire(pool, i);
	}
	for (size_t i = 0; i < HP_HEAPS; i++)
		hp_heap_drop_spares(&pool->heaps[i]);
	pool->is_overfull = false;
}

/* Unmaps the retired chunks on which no region is held, and returns their bytes. */
static size_t reap(struct hugepin_mpool *pool)
{
	struct hp_chunk *chunk, *next;
	size_t bytes = 0;

	for (chunk = LIST_FIRST(&pool->retired); chunk; chunk = next) {
		next = LIST_NEXT(chunk, link);
		if (hp_chunk_unpin(chunk, NULL) < 0)
			continue;
		LIST_REMOVE(chunk, link);
		bytes += chunk->mapping.length;
		pool->stats.backing_bytes[chunk->mapping.backing] -=
			chunk->mapping.length;
		pool->stats.chunks--;
		pool->stats.unmaps++;
		if (pool->is_poisoned)
			hp_unpoison_chunk(&chunk->mapping);
		hp_chunk_delete(chunk);
	}
	pool->stats.mapped_bytes -= bytes;
	return bytes;
}

static void count_chunk(struct hugepin_mpool *pool, const struct hp_chunk *chunk)
{
	struct hugepin_mpool_stats *stats = &pool->stats;

	stats->chunks++;
	stats->maps++;
	stats->fallbacks += chunk->is_fallback;
	stats->backing_bytes[chunk->mapping.backing] += chunk->mapping.length;
	stats->mapped_bytes += chunk->mapping.length;
	stats->peak_mapped_bytes = MAX(stats->peak_mapped_bytes, stats->mapped_bytes);
	pool->fell_back = chunk->is_fallback;
}

/* Adds a chunk, and serves @request before another thread can take the room. */
static void *install(struct hugepin_mpool *pool, struct hp_chunk *chunk,
		     const struct hp_request *request)
{
	struct hp_thread *thread;
	void *memory = NULL;

	count_chunk(pool, chunk);
	if (pool->is_poisoned)
		hp_poison_chunk(&chunk->mapping);
	thread = hp_stop(pool);
	if (hp_heap_add_chunk(pool, thread->home, chunk) < 0)
		LIST_INSERT_HEAD(&pool->retired, chunk, link);
	else
		memory = request ? hp_pool_take(pool, thread, request) :
				   chunk->mapping.base;
	learn_idle_limit(pool, chunk->mapping.length);
	pool->is_tight = false;
	/* A reserve promises that nothing more is pinned while it has room. */
	pool->may_spread = !pool->attr.reserve_bytes;
	hp_resume(pool);
	return memory;
}

static struct hp_order order_for(const struct hugepin_mpool *pool, size_t length,
				 size_t alignment)
{
	return (struct hp_order){ .length = length,
				  .alignment = alignment,
				  .is_strict = pool->attr.flags & HUGEPIN_MPOOL_STRICT };
}

int hp_pool_reserve(struct hugepin_mpool *pool, size_t length)
{
	struct hp_order order = order_for(pool, length, HP_UNIT);
	char reason[HP_REASON_SIZE];
	struct hp_chunk *chunk;
	int err;

	order.is_exact = true;
	err = hp_chunk_acquire(pool, &order, &chunk, reason);
	if (err)
		return hp_fail(err, "cannot reserve %zu bytes: %s", length, reason);
	chunk->is_reserve = true;
	return install(pool, chunk, NULL) ? 0 : hp_fail(-ENOMEM, "no memory for a pool");
}

/*
 * With the threads stopped. The aim is a quarter over the peak of live bytes, plus a
 * chunk for each thread; a sixth leaves the rest for the rounding of blocks.
 */
static void update_fair_bytes(struct hugepin_mpool *pool, size_t request)
{
	const struct hp_thread *thread;
	uint64_t threads = 0, live = hp_pool_count(pool).live_bytes + request;

	LIST_FOREACH(thread, &pool->thread_list, link)
		threads += thread != pool->stand_in;
	live = pool->peak_live_bytes = MAX(pool->peak_live_bytes, live);
	pool->fair_bytes = live + live / 6 + MAX(threads, 1) * HP_CHUNK_SIZE;
}

/* Gives a thread that keeps colliding in others' heaps its own chunk, if it is cheap. */
static void *spread(struct hugepin_mpool *pool, const struct hp_request *request)
{
	struct hp_order order = order_for(pool, request->length, request->alignment);
	uint64_t wanted = pool->stats.mapped_bytes + request->length + HP_CHUNK_SIZE / 2;
	struct hp_thread *thread = hp_stop(pool);
	bool worthwhile = hp_heap_is_crowded(pool, thread);
	char reason[HP_REASON_SIZE];
	struct hp_chunk *chunk;

	thread->collisions = 0;
	if (worthwhile) {
		update_fair_bytes(pool, request->length);
		worthwhile = wanted <= pool->fair_bytes;
		/* If this fails, nobody tries again until the pool has grown. */
		pool->may_spread = !worthwhile;
	}
	hp_resume(pool);

	order.is_strict |= !pool->fell_back;
	if (!worthwhile || hp_chunk_acquire(pool, &order, &chunk, reason) < 0)
		return NULL;
	return install(pool, chunk, request);
}

static bool has_idle_chunks(const struct hugepin_mpool *pool)
{
	for (size_t i = 0; i < HP_HEAPS; i++) {
		if (pool->heaps[i].idle_bytes)
			return true;
	}
	return false;
}

/* Looks everywhere. If that fails, idle chunks are too small and only use up limits. */
static void *scavenge(struct hugepin_mpool *pool, const struct hp_request *request)
{
	struct hp_thread *thread = hp_stop(pool);
	void *memory = hp_pool_take(pool, thread, request);

	if (!memory && (pool->is_tight || has_idle_chunks(pool))) {
		hp_bins_drain(pool);
		memory = hp_pool_take(pool, thread, request);
		if (!memory)
			retire_idle(pool, 0);
	}
	if (!memory)
		update_fair_bytes(pool, request->length);
	hp_resume(pool);
	reap(pool);
	return memory;
}

static int grow(struct hugepin_mpool *pool, const struct hp_request *request,
		void **memory)
{
	struct hp_order order = order_for(pool, request->length, request->alignment);
	char reason[HP_REASON_SIZE];
	struct hp_chunk *chunk;
	int err;

	for (;;) {
		*memory = scavenge(pool, request);
		if (*memory)
			return 0;
		err = hp_chunk_acquire(pool, &order, &chunk, reason);
		if (!err)
			break;
		if (pool->is_tight || err != -ENOMEM || !pool->chunk_count)
			return hp_fail(err, "cannot get %zu bytes: %s", order.length,
				       reason);
		/* From now on, empty the threads' bins first. */
		pool->is_tight = true;
	}
	*memory = install(pool, chunk, request);
	return *memory ? 0 : hp_fail(-ENOMEM, "no memory for the pool's records");
}

int hp_pool_grow(struct hugepin_mpool *pool, const struct hp_request *request,
		 void **memory)
{
	struct hp_request thorough = *request;
	int err = hp_resize_lock(pool);

	if (err)
		return err;
	thorough.is_thorough = true;
	*memory = spread(pool, &thorough);
	if (!*memory)
		err = grow(pool, &thorough, memory);
	hp_resize_unlock(pool);
	return err;
}

void hp_pool_shrink(struct hugepin_mpool *pool)
{
	/* A free waits for nobody's pinning, and may come from a backend's callback. */
	if (pthread_mutex_trylock(&pool->resize_lock) != 0)
		return;
	pool->cancel_state = hp_forbid_cancel();
	hp_stop(pool);
	retire_idle(pool, pool->idle_limit);
	hp_resume(pool);
	pool->shed_bytes += reap(pool);
	hp_resize_unlock(pool);
}

size_t hugepin_mpool_trim(struct hugepin_mpool *pool)
{
	size_t bytes;

	if (hp_resize_lock(pool) < 0)
		return 0;
	hp_stop(pool);
	retire_idle(pool, 0);
	hp_reset_idle_limit(pool);
	hp_resume(pool);
	bytes = reap(pool);
	hp_resize_unlock(pool);
	return bytes;
}

void hp_pool_release_all(struct hugepin_mpool *pool)
{
	while (pool->chunk_count)
		retire(pool, pool->chunk_count - 1);
	for (size_t i = 0; i < HP_HEAPS; i++)
		hp_heap_drop_spares(&pool->heaps[i]);
	reap(pool);
}
