/*
 * A region's way out: closed, then counted, then unpinned at once if it is idle and at
 * its last put if not. Regions go in batches, which share a barrier and an unlock.
 */
#include "rcache/cache.h"

atomic_uintptr_t hp_last_unpin;

/* Takes a region out of the tree. */
void hp_retire(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	hp_pin_set_gates(cache, pin, HP_STATE_CLOSED | HP_STATE_REPORT);
	if (pin->status == HP_QUEUED)
		hp_lru_remove(cache, pin);
	hp_tree_remove(cache, pin);
	pin->status = HP_CLOSING;
	pin->next = cache->closing;
	cache->closing = pin;
}

void hp_keep_until_put(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	pin->status = HP_RETIRED;
	LIST_INSERT_HEAD(&cache->retired, pin, link);
}

/* @pin is closed, idle, and in no tree. */
void hp_doom(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	pin->status = HP_UNPINNING;
	pin->next = cache->doomed;
	cache->doomed = pin;
}

void hp_count_closing(struct hugepin_rcache *cache)
{
	if (cache->closing)
		hp_holds_barrier(cache);
	while (cache->closing) {
		struct hp_pin *pin = cache->closing;

		cache->closing = pin->next;
		if (hp_is_held(cache, pin))
			hp_keep_until_put(cache, pin);
		else
			hp_doom(cache, pin);
	}
}

void hp_unpin_doomed(struct hugepin_rcache *cache)
{
	struct hp_pin *batch;
	int cancel;

	hp_count_closing(cache);
	batch = cache->doomed;
	if (!batch)
		return;
	cache->doomed = NULL;
	cache->unpinning++;
	pthread_mutex_unlock(&cache->lock);
	cancel = hp_forbid_cancel();
	for (const struct hp_pin *pin = batch; pin; pin = pin->next)
		cache->backend.unpin(cache->backend.context,
				     hp_pin_region(cache, pin)->handle);
	hp_allow_cancel(cancel);
	hp_cache_lock(cache);
	cache->unpinning--;
	while (batch) {
		struct hp_pin *pin = batch;

		batch = pin->next;
		cache->stats.unpins++;
		hp_budget_refund(cache, hp_range_length(pin->pages));
		hp_record_give_back(cache, pin);
	}
	atomic_store_explicit(&hp_last_unpin,
			      (uintptr_t)cache + (uintptr_t)cache->stats.unpins,
			      memory_order_release);
}

void hp_cache_unlock(struct hugepin_rcache *cache)
{
	if (cache->closing || cache->doomed)
		hp_unpin_doomed(cache);
	pthread_mutex_unlock(&cache->lock);
}

static void invalidate_region(struct hugepin_rcache *cache, struct hp_pin *pin,
			      void *unused)
{
	(void)unused;
	if (pin->status == HP_CHUNK)
		return;
	hp_retire(cache, pin);
	cache->stats.invalidations++;
}

void hp_invalidate(struct hugepin_rcache *cache, struct hp_range range, uint32_t layers)
{
	struct hp_flight *flight;

	LIST_FOREACH(flight, &cache->flights, link)
		flight->spoiled |= hp_range_overlaps(flight->pages, range);
	hp_tree_visit(cache, layers, range, invalidate_region, NULL);
}

static void apply_event(void *context, struct hp_range range, enum hp_event event)
{
	(void)event;
	hp_invalidate(context, range, HP_VOLATILE_LAYERS);
}

/* Applies the events that the watch has logged. */
void hp_catch_up(struct hugepin_rcache *cache)
{
	uintptr_t activity;

	if (hp_cache_is_settled(cache))
		return;
	activity = cache->signal->activity;
	/* Before the log is read, so that it has whatever a finished refresh found. */
	if (cache->watched && hp_watch_needs_refresh())
		activity--;
	hp_watch_read(&cache->cursor, apply_event, cache);
	atomic_store_explicit(&cache->settled, activity, memory_order_release);
}

void hugepin_rcache_invalidate(struct hugepin_rcache *cache, void *address, size_t length)
{
	if (!cache || !cache->alive || !length)
		return;
	hp_cache_lock(cache);
	hp_invalidate(cache, hp_range_at((uintptr_t)address, length), HP_ALL_LAYERS);
	hp_cache_unlock(cache);
}
