/* Making room: from the least recently used idle region on, and then in other caches. */
#include "rcache/arguments.h"

/* About a second. The wait must end, as the unpin may be further up our own stack. */
enum { UNPIN_WAIT_ROUNDS = 10000 };

static bool is_nothing(struct hp_amount amount)
{
	return !amount.bytes && !amount.regions;
}

static void deduct(struct hp_amount *wanted, const struct hp_pin *pin)
{
	wanted->bytes -= MIN(wanted->bytes, hp_range_length(pin->pages));
	wanted->regions -= MIN(wanted->regions, 1);
}

/* Closes the oldest regions, until those that look idle add up to @wanted. */
static struct hp_pin *close_oldest(struct hugepin_rcache *cache, struct hp_amount wanted)
{
	struct hp_pin *batch = NULL;

	while (cache->queued && !is_nothing(wanted)) {
		struct hp_pin *pin = hp_lru_oldest(cache);

		hp_lru_remove(cache, pin);
		hp_pin_set_gates(cache, pin, HP_STATE_CLOSED | HP_STATE_REPORT);
		pin->next = batch;
		batch = pin;
		if (!hp_is_held(cache, pin))
			deduct(&wanted, pin);
	}
	return batch;
}

/* Returns whether anything was unpinned. */
bool hp_evict(struct hugepin_rcache *cache, struct hp_amount wanted)
{
	struct hp_pin *batch;
	bool progress;

	while ((batch = close_oldest(cache, wanted))) {
		hp_holds_barrier(cache);
		while (batch) {
			struct hp_pin *pin = batch;

			batch = pin->next;
			if (hp_is_held(cache, pin)) {
				pin->status = HP_PARKED;
				hp_pin_set_gates(cache, pin, HP_STATE_REPORT);
				continue;
			}
			deduct(&wanted, pin);
			hp_tree_remove(cache, pin);
			hp_doom(cache, pin);
			cache->stats.evictions++;
		}
	}
	progress = cache->doomed;
	hp_unpin_doomed(cache);
	return progress;
}

/* Another thread's unpin frees room too. Returns whether one finished. */
static bool wait_for_unpins(struct hugepin_rcache *cache)
{
	uint64_t unpins = cache->stats.unpins;

	for (unsigned round = 0; cache->unpinning && cache->stats.unpins == unpins &&
				 round < UNPIN_WAIT_ROUNDS;
	     round++) {
		hp_cache_unlock(cache);
		hp_pause(round);
		hp_cache_lock(cache);
	}
	return cache->stats.unpins != unpins || cache->queued;
}

static bool make_own_room(struct hugepin_rcache *cache, struct hp_amount wanted)
{
	hp_catch_up(cache);
	hp_count_closing(cache);
	/* Regions whose pages are gone come before any that may yet be used. */
	return hp_evict(cache, cache->doomed ? (struct hp_amount){ 0 } : wanted) ||
	       wait_for_unpins(cache);
}

struct plea {
	const struct hugepin_rcache *needy;
	struct hp_amount wanted;
	enum hp_donors donors;
};

static bool can_donate(const struct hugepin_rcache *cache, const struct plea *plea)
{
	const struct hugepin_backend *backend = &plea->needy->backend;

	if (plea->donors == HP_SAME_BUDGET)
		return cache->budget == plea->needy->budget;
	return plea->donors == HP_ANY_CACHE ||
	       (cache->backend.pin == backend->pin &&
		cache->backend.context == backend->context);
}

static bool donate(void *context, struct hugepin_rcache *cache)
{
	const struct plea *plea = context;
	bool progress;

	if (!can_donate(cache, plea))
		return false;
	hp_cache_lock(cache);
	progress = make_own_room(cache, plea->wanted);
	hp_cache_unlock(cache);
	return progress;
}

/* Returns whether another try is worth it. */
bool hp_make_room(struct hugepin_rcache *cache, struct hp_amount wanted,
		  enum hp_donors donors)
{
	struct plea plea = { cache, wanted, donors };
	bool progress = make_own_room(cache, wanted);

	if (progress || donors == HP_ONLY_OWN)
		return progress;
	hp_cache_unlock(cache);
	progress = hp_registry_visit(donate, &plea);
	hp_cache_lock(cache);
	return progress;
}

static bool evict_on_request(struct hugepin_rcache *cache, size_t regions)
{
	bool progress;

	hp_cache_lock(cache);
	hp_catch_up(cache);
	hp_count_closing(cache);
	progress = hp_evict(cache, (struct hp_amount){ .regions = regions });
	hp_cache_unlock(cache);
	return progress;
}

int hugepin_rcache_evict(struct hugepin_rcache *cache)
{
	int err = hp_check_cache(cache);

	if (err)
		return err;
	return evict_on_request(cache, 1) ? 0 : hp_fail(-ENOENT, "no region is idle");
}

void hugepin_rcache_flush(struct hugepin_rcache *cache)
{
	if (cache && cache->alive)
		evict_on_request(cache, SIZE_MAX);
}
