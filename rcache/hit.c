/* Gets and puts that take no lock and write nothing shared. cache.h has the protocol. */
#include "rcache/arguments.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NO_INLINE __attribute__((noinline))

/* Whether a call, which may be for many buffers, can use the volatile layers. */
enum trust { UNCHECKED, TRUSTED, DISTRUSTED };

enum outcome {
	HELD,
	ABSENT,
	LOST_RACE, /* the region closed just then; the hold must be put */
};

/* Any arguments are safe here: those that are bad find nothing. */
static ALWAYS_INLINE enum outcome hold(struct hugepin_rcache *cache, unsigned layer,
				       uintptr_t address, size_t length,
				       struct hugepin_region **held)
{
	uint32_t root = atomic_load_explicit(&cache->roots[layer], memory_order_acquire);
	size_t number = hp_index_find(cache->entries, root, address);
	struct hugepin_region *region = &cache->regions[number];
	uintptr_t state = atomic_load_explicit(&region->state, memory_order_acquire);
	uintptr_t last = atomic_load_explicit(&region->last, memory_order_acquire);
	struct hp_reader *reader;
	struct hp_use *use;
	uint64_t hits;

	if (hp_unlikely(
		    state % HP_STATE_REPORT != layer || address > last ||
		    length - 1 > last - address ||
		    address < atomic_load_explicit(&region->first, memory_order_acquire)))
		return ABSENT;
	reader = &cache->readers[hp_thread_index];
	if (hp_unlikely(number >= reader->capacity))
		return ABSENT;
	use = &reader->uses[number];
	*held = region;
	hp_use_add(use, 1);
	if (hp_unlikely(atomic_load_explicit(&region->state, memory_order_relaxed) !=
			state))
		return LOST_RACE;

	hits = atomic_load_explicit(&reader->hits, memory_order_relaxed) + 1;
	atomic_store_explicit(&reader->hits, hits, memory_order_relaxed);
	atomic_store_explicit(&use->time,
			      atomic_load_explicit(&cache->clock, memory_order_relaxed) +
				      hits % HP_CLOCK_TICK,
			      memory_order_relaxed);
	return HELD;
}

static ALWAYS_INLINE uint32_t layers_for(const struct hugepin_rcache *cache,
					 unsigned access)
{
	return atomic_load_explicit(&cache->serving[access], memory_order_acquire);
}

static ALWAYS_INLINE bool needs_fence(const struct hugepin_rcache *cache)
{
	return cache->fenced && !hp_watch_is_alone(cache->signal);
}

static ALWAYS_INLINE struct hugepin_region *
hold_any(struct hugepin_rcache *cache, uint32_t layers, void *address, size_t length)
{
	while (layers) {
		struct hugepin_region *held = NULL;
		enum outcome outcome = hold(cache, hp_take_layer(&layers),
					    (uintptr_t)address, length, &held);

		if (outcome == HELD)
			return held;
		if (outcome == LOST_RACE)
			hugepin_rcache_put(cache, held);
	}
	return NULL;
}

/* Makes the cache reflect every loss of pages that could be known to the caller. */
static ALWAYS_INLINE enum trust check_freshness(struct hugepin_rcache *cache)
{
	if (cache->watched && !hp_cache_is_settled(cache) && !hp_watch_refresh())
		return DISTRUSTED;
	if (needs_fence(cache) && !hp_watch_fence(cache->signal))
		return DISTRUSTED;
	if (!hp_cache_is_settled(cache)) {
		hp_cache_lock(cache);
		hp_catch_up(cache);
		hp_cache_unlock(cache);
	}
	return TRUSTED;
}

static ALWAYS_INLINE struct hugepin_region *hold_fresh(struct hugepin_rcache *cache,
						       void *address, size_t length,
						       unsigned access, enum trust *trust)
{
	struct hugepin_region *region = hold_any(
		cache, layers_for(cache, access) & HP_STABLE_LAYERS, address, length);

	if (region)
		return region;
	if (*trust == UNCHECKED)
		*trust = check_freshness(cache);
	if (*trust != TRUSTED)
		return NULL;
	return hold_any(cache, layers_for(cache, access) & HP_VOLATILE_LAYERS, address,
			length);
}

static ALWAYS_INLINE int begin(struct hugepin_rcache *cache, unsigned access,
			       const void *output)
{
	int err = hp_check_cache(cache);

	if (!err)
		err = hp_check_access(access);
	if (err)
		return err;
	if (hp_unlikely(!output))
		return hp_fail(-EINVAL, "the pointer that receives the region is NULL");
	if (atomic_load_explicit(&cache->records, memory_order_relaxed) >=
	    cache->readers[hp_thread_index].capacity)
		hp_holds_prepare_thread(cache);
	return 0;
}

static ALWAYS_INLINE int get_one(struct hugepin_rcache *cache, void *address,
				 size_t length, unsigned access, enum trust *trust,
				 bool may_pin, struct hugepin_region **region)
{
	struct hugepin_region *held = hold_fresh(cache, address, length, access, trust);
	int err;

	if (held) {
		*region = held;
		return 0;
	}
	err = hp_check_buffer(address, length);
	if (err)
		return err;
	return hp_get_locked(cache, hp_range_at((uintptr_t)address, length), access,
			     *trust == TRUSTED, may_pin, region);
}

static NO_INLINE int get_slowly(struct hugepin_rcache *cache, void *address,
				size_t length, unsigned access,
				struct hugepin_region **region, bool may_pin)
{
	enum trust trust = UNCHECKED;
	int err = begin(cache, access, region);

	return err ? err :
		     get_one(cache, address, length, access, &trust, may_pin, region);
}

static NO_INLINE int get_again(struct hugepin_rcache *cache, void *address, size_t length,
			       unsigned access, struct hugepin_region **region,
			       struct hugepin_region *closed)
{
	hugepin_rcache_put(cache, closed);
	return get_slowly(cache, address, length, access, region, true);
}

static int get_from_later(struct hugepin_rcache *cache, void *address, size_t length,
			  unsigned access, struct hugepin_region **region,
			  uint32_t layers);

/* Tries the first of @layers. It calls only by jumping, and so needs no stack frame. */
static ALWAYS_INLINE int get_from(struct hugepin_rcache *cache, void *address,
				  size_t length, unsigned access,
				  struct hugepin_region **region, uint32_t layers)
{
	struct hugepin_region *held;
	unsigned layer;

	if (hp_unlikely(!layers))
		return get_slowly(cache, address, length, access, region, true);
	layer = hp_take_layer(&layers);
	if (layer >= HP_LAYER_VOLATILE &&
	    hp_unlikely(needs_fence(cache) || !hp_cache_is_settled(cache)))
		return get_slowly(cache, address, length, access, region, true);
	switch (hold(cache, layer, (uintptr_t)address, length, &held)) {
	case HELD:
		*region = held;
		return 0;
	case LOST_RACE:
		return get_again(cache, address, length, access, region, held);
	default:
		return get_from_later(cache, address, length, access, region, layers);
	}
}

static NO_INLINE int get_from_later(struct hugepin_rcache *cache, void *address,
				    size_t length, unsigned access,
				    struct hugepin_region **region, uint32_t layers)
{
	return get_from(cache, address, length, access, region, layers);
}

int hugepin_rcache_get(struct hugepin_rcache *cache, void *address, size_t length,
		       unsigned access, struct hugepin_region **region)
{
	if (hp_unlikely(!cache) || hp_unlikely(!region) ||
	    hp_unlikely(access >= HP_ACCESS_SETS))
		return get_slowly(cache, address, length, access, region, true);
	return get_from(cache, address, length, access, region,
			layers_for(cache, access));
}

int hugepin_rcache_lookup(struct hugepin_rcache *cache, void *address, size_t length,
			  unsigned access, struct hugepin_region **region)
{
	return get_slowly(cache, address, length, access, region, false);
}

int hugepin_rcache_get_many(struct hugepin_rcache *cache, const struct iovec *buffers,
			    size_t count, unsigned access,
			    struct hugepin_region **regions)
{
	enum trust trust = UNCHECKED;
	int err = begin(cache, access, count ? (void *)regions : cache);
	size_t done = 0;

	if (!err && count && !buffers)
		err = hp_fail(-EINVAL, "the array of buffers is NULL");
	/* First, so that a bad buffer leaves the cache as it was. */
	for (size_t i = 0; !err && i < count; i++)
		err = hp_check_buffer(buffers[i].iov_base, buffers[i].iov_len);
	while (!err && done < count) {
		err = get_one(cache, buffers[done].iov_base, buffers[done].iov_len,
			      access, &trust, true, &regions[done]);
		done += !err;
	}
	while (err && done)
		hugepin_rcache_put(cache, regions[--done]);
	return err;
}

/* @change is the part of the put that was not yet counted. */
static NO_INLINE void put_locked(struct hugepin_rcache *cache, size_t number, int change)
{
	struct hp_pin *pin;

	if (!cache->alive || number >= cache->records)
		return;
	if (change)
		hp_holds_prepare_thread(cache);
	pin = &cache->pins[number];
	hp_cache_lock(cache);
	hp_holds_add(cache, pin, change);
	/* By now the record may be another region's; this is right for any. */
	if (pin->status == HP_RETIRED && !hp_is_held(cache, pin)) {
		LIST_REMOVE(pin, retired);
		hp_doom(cache, pin);
	} else if (pin->status == HP_PARKED) {
		hp_lru_add(cache, pin);
		hp_pin_set_gates(cache, pin, 0);
		hp_evict(cache, hp_budget_idle_excess(cache, 0));
	}
	hp_cache_unlock(cache);
}

void hugepin_rcache_put(struct hugepin_rcache *cache, struct hugepin_region *region)
{
	const struct hp_reader *reader;
	size_t number;

	if (hp_unlikely(!cache))
		return;
	reader = &cache->readers[hp_thread_index];
	/* NULL, or another cache's region, gives a number that is out of range. */
	number = ((uintptr_t)region - (uintptr_t)cache->regions) / sizeof(*region);
	if (hp_unlikely(number >= reader->capacity)) {
		put_locked(cache, number, -1);
		return;
	}
	hp_use_add(&reader->uses[number], -1);
	if (hp_unlikely(atomic_load_explicit(&region->state, memory_order_relaxed) &
			HP_STATE_REPORT))
		put_locked(cache, number, 0);
}

void *hugepin_region_handle(const struct hugepin_region *region)
{
	return region ? region->handle : NULL;
}

struct iovec hugepin_region_range(const struct hugepin_region *region)
{
	if (!region)
		return (struct iovec){ 0 };
	return (struct iovec){ (void *)region->first, region->last - region->first + 1 };
}
