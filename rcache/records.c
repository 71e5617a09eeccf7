/* Lays out a cache's arena, and hands out the numbered records of its regions. */
#include <string.h>

#include "rcache/cache.h"

enum {
	MOST_REGIONS = sizeof(void *) == 4 ? 1 << 17 : 1 << 22,
	FEWEST_REGIONS = 1 << 10,
	/* Ten sets of rights are possible, stable or not. */
	MOST_ROOTS = 20,
	INDEX = HP_RECORD_ARRAYS,
};

static const size_t record_sizes[] = {
	[HP_REGIONS] = sizeof(struct hugepin_region),
	[HP_PINS] = sizeof(struct hp_pin),
	[HP_HEAP] = sizeof(struct hp_queued),
	[HP_LOCKED_USES] = sizeof(struct hp_use),
};

static bool ensure_records(struct hugepin_rcache *cache, size_t count)
{
	for (size_t i = 0; i < HP_COUNT(record_sizes); i++) {
		if (!hp_array_ensure(&cache->arrays[i], count * record_sizes[i]))
			return false;
	}
	return true;
}

static struct hugepin_rcache *create_for(size_t regions)
{
	struct hp_array arrays[HP_RECORD_ARRAYS + 1] = {
		[HP_FIRST_USES].reserved =
			sizeof(struct hp_use) * HP_FIRST_CAPACITY * HP_MAX_THREADS,
		[HP_REGIONS].hot = true,
		[INDEX] = { .reserved = hp_index_size(regions, MOST_ROOTS), .hot = true },
	};
	struct hugepin_rcache *cache;

	for (size_t i = 0; i < HP_COUNT(record_sizes); i++)
		arrays[i].reserved = (regions + 1) * record_sizes[i];
	cache = hp_arena_create(sizeof(*cache), arrays, HP_COUNT(arrays));
	if (!cache)
		return NULL;
	memcpy(cache->arrays, arrays, sizeof(cache->arrays));
	cache->index.array = arrays[INDEX];
	cache->entries = (_Atomic uint32_t *)arrays[INDEX].base;
	cache->regions = (struct hugepin_region *)arrays[HP_REGIONS].base;
	cache->pins = (struct hp_pin *)arrays[HP_PINS].base;
	cache->limit.regions = regions;
	cache->records = 1;
	TAILQ_INIT(&cache->newcomers);
	if (!ensure_records(cache, 1) || !hp_index_prepare(&cache->index) ||
	    !hp_array_ensure(&cache->arrays[HP_FIRST_USES],
			     arrays[HP_FIRST_USES].reserved)) {
		hp_arena_destroy(cache);
		return NULL;
	}
	/* Number 0 is what the index gives for "none". */
	cache->regions[0].state = HP_STATE_CLOSED;
	return cache;
}

struct hugepin_rcache *hp_records_create(size_t max_regions)
{
	size_t regions = max_regions ? MIN(max_regions, MOST_REGIONS) : MOST_REGIONS;
	struct hugepin_rcache *cache = create_for(regions);

	/* Under a limit on address space, a smaller cache still works. */
	while (!cache && regions > FEWEST_REGIONS) {
		regions /= 8;
		cache = create_for(regions);
	}
	return cache;
}

struct hp_pin *hp_record_take(struct hugepin_rcache *cache, struct hp_range pages,
			      unsigned layer)
{
	struct hp_pin *pin = cache->free_pins;
	struct hugepin_region *region;
	uintptr_t use;

	if (pin) {
		cache->free_pins = pin->next;
	} else {
		if (!ensure_records(cache, cache->records + 1))
			return NULL;
		pin = &cache->pins[cache->records++];
	}
	pin->pages = pages;
	pin->layer = (uint8_t)layer;
	pin->status = HP_PINNING;

	region = hp_pin_region(cache, pin);
	use = hp_round_down(atomic_load_explicit(&region->state, memory_order_relaxed),
			    HP_STATE_USE);
	atomic_store_explicit(&region->state,
			      use + HP_STATE_USE + HP_STATE_CLOSED + HP_STATE_REPORT +
				      layer,
			      memory_order_relaxed);
	atomic_store_explicit(&region->first, pages.first, memory_order_release);
	atomic_store_explicit(&region->last, pages.last, memory_order_release);
	return pin;
}

void hp_record_give_back(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	pin->status = HP_FREE;
	pin->next = cache->free_pins;
	cache->free_pins = pin;
}
