/* Memory that keeps its pages: ranges that the caller declared, and pools' chunks. */
#include <stdlib.h>

#include "rcache/arguments.h"
#include "rcache/rcache.h"

/* Stable ranges are disjoint, so a search finds one that overlaps the key. */
static int compare(const struct hp_stable *a, const struct hp_stable *b)
{
	return (a->bytes.first > b->bytes.last) - (a->bytes.last < b->bytes.first);
}

/* NOLINTNEXTLINE: libbsd's code */
RB_GENERATE_INTERNAL(hp_stable_tree, hp_stable, node, compare,
		     __attribute__((unused)) static)

struct hp_stable *hp_stable_find(struct hugepin_rcache *cache, struct hp_range bytes)
{
	struct hp_stable key = { .bytes = bytes };
	struct hp_stable *found = RB_FIND(hp_stable_tree, &cache->stable, &key);

	return found && hp_range_contains(found->bytes, bytes) ? found : NULL;
}

static struct hp_stable *find_at(struct hugepin_rcache *cache, void *address, bool chunk)
{
	struct hp_stable *found =
		hp_stable_find(cache, hp_range_at((uintptr_t)address, 1));

	return found && found->bytes.first == (uintptr_t)address &&
			       !!found->chunk == chunk ?
		       found :
		       NULL;
}

void hp_stable_forget_all(struct hugepin_rcache *cache)
{
	while (!RB_EMPTY(&cache->stable))
		free(RB_REMOVE(hp_stable_tree, &cache->stable, RB_ROOT(&cache->stable)));
}

static int new_stable(const struct hugepin_rcache *cache, void *address, size_t length,
		      struct hp_stable **stable)
{
	int err = hp_check_cache(cache);

	if (!err)
		err = hp_check_buffer(address, length);
	if (err)
		return err;
	*stable = calloc(1, sizeof(**stable));
	if (!*stable)
		return hp_fail(-ENOMEM, "no memory to record a stable range");
	(*stable)->bytes = hp_range_at((uintptr_t)address, length);
	(*stable)->page_size = cache->page_size;
	return 0;
}

static bool add(struct hugepin_rcache *cache, struct hp_stable *stable)
{
	if (RB_INSERT(hp_stable_tree, &cache->stable, stable))
		return false;
	hp_invalidate(cache, stable->bytes, HP_ALL_LAYERS);
	return true;
}

static int refuse_overlap(struct hp_stable *stable)
{
	free(stable);
	return hp_fail(-EEXIST, "the range overlaps a stable range or a pool");
}

int hugepin_rcache_add_stable(struct hugepin_rcache *cache, void *address, size_t length)
{
	struct hp_stable *stable;
	int err = new_stable(cache, address, length, &stable);
	bool added;

	if (err)
		return err;
	hp_cache_lock(cache);
	added = add(cache, stable);
	hp_cache_unlock(cache);
	return added ? 0 : refuse_overlap(stable);
}

int hugepin_rcache_remove_stable(struct hugepin_rcache *cache, void *address)
{
	struct hp_stable *stable;
	int err = hp_check_cache(cache);

	if (err)
		return err;
	hp_cache_lock(cache);
	stable = find_at(cache, address, false);
	if (stable) {
		RB_REMOVE(hp_stable_tree, &cache->stable, stable);
		hp_invalidate(cache, stable->bytes, HP_ALL_LAYERS);
	}
	hp_cache_unlock(cache);
	if (!stable)
		return hp_fail(-ENOENT, "no stable range starts at %p", address);
	free(stable);
	return 0;
}

int hp_rcache_attach(struct hugepin_rcache *cache)
{
	int err = hp_check_cache(cache);

	if (!err)
		cache->pools++;
	return err;
}

void hp_rcache_detach(struct hugepin_rcache *cache)
{
	if (cache->alive)
		cache->pools--;
}

size_t hp_rcache_max_length(const struct hugepin_rcache *cache)
{
	return MIN(cache->backend.max_length, hp_budget_max_length(cache));
}

int hp_rcache_add_chunk(struct hugepin_rcache *cache, void *address, size_t length,
			size_t page_size, unsigned access)
{
	struct hp_pin_request request = { .layer = hp_full_access(access),
					  .permanent = true };
	struct hp_stable *stable;
	int err = hp_check_access(access);
	bool added = false;
	int cancel;

	if (!err)
		err = new_stable(cache, address, length, &stable);
	if (err)
		return err;
	stable->page_size = page_size;
	request.pages = stable->bytes;

	hp_cache_lock(cache);
	cancel = hp_forbid_cancel();
	err = hp_pin(cache, &request, &stable->chunk);
	hp_allow_cancel(cancel);
	if (!err)
		added = add(cache, stable);
	if (added) {
		stable->chunk->status = HP_CHUNK;
		hp_budget_mark_chunk(cache, length, true);
		hp_tree_insert(cache, stable->chunk);
		hp_pin_set_gates(cache, stable->chunk, 0);
	} else if (!err) {
		hp_doom(cache, stable->chunk);
	}
	hp_cache_unlock(cache);

	if (!err)
		return added ? 0 : refuse_overlap(stable);
	free(stable);
	return hp_pin_explain(cache, &request, err);
}

static void note_hold(struct hugepin_rcache *cache, struct hp_pin *pin, void *held)
{
	*(bool *)held = *(bool *)held || hp_is_held(cache, pin);
}

static bool range_is_held(struct hugepin_rcache *cache, struct hp_range range)
{
	const struct hp_flight *flight;
	const struct hp_pin *pin;
	bool held = false;

	hp_tree_visit(cache, HP_ALL_LAYERS, range, note_hold, &held);
	if (held)
		return true;
	LIST_FOREACH(pin, &cache->retired, link) {
		if (hp_range_overlaps(pin->pages, range))
			return true;
	}
	LIST_FOREACH(flight, &cache->flights, link) {
		if (hp_range_overlaps(flight->pages, range))
			return true;
	}
	return false;
}

bool hp_rcache_chunk_is_held(struct hugepin_rcache *cache, void *address)
{
	const struct hp_stable *stable;
	bool held;

	if (!cache->alive)
		return false;
	hp_cache_lock(cache);
	stable = find_at(cache, address, true);
	held = stable && range_is_held(cache, stable->bytes);
	hp_cache_unlock(cache);
	return held;
}

static bool remove_idle_chunk(struct hugepin_rcache *cache, struct hp_stable *stable)
{
	struct hp_pin *chunk = stable->chunk;

	if (range_is_held(cache, stable->bytes))
		return false;
	/* That was a glance. The count is exact once nothing on the chunk is open. */
	hp_pin_set_gates(cache, chunk, HP_STATE_CLOSED | HP_STATE_REPORT);
	hp_invalidate(cache, stable->bytes, HP_ALL_LAYERS);
	hp_count_closing(cache);
	hp_holds_barrier(cache);
	if (range_is_held(cache, stable->bytes)) {
		hp_pin_set_gates(cache, chunk, 0);
		return false;
	}
	RB_REMOVE(hp_stable_tree, &cache->stable, stable);
	hp_budget_mark_chunk(cache, hp_range_length(stable->bytes), false);
	hp_tree_remove(cache, chunk);
	hp_doom(cache, chunk);
	return true;
}

int hp_rcache_remove_chunk(struct hugepin_rcache *cache, void *address)
{
	struct hp_stable *stable;
	bool removed;

	if (!cache->alive)
		return 0;
	hp_cache_lock(cache);
	stable = find_at(cache, address, true);
	removed = stable && remove_idle_chunk(cache, stable);
	hp_cache_unlock(cache);
	if (!removed)
		return stable ? -EBUSY : -ENOENT;
	free(stable);
	return 0;
}
