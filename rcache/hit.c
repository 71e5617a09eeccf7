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

static ALWAYS_INLINE bool needs_fence(const struct hugepin_rcache *cache)
{
	return hp_unlikely(cache->fenced) && !hp_watch_is_alone(cache->signal);
}

/*
 * Holds the region with this number, if it is one for the buffer. Unless @trusted, a
 * volatile one must be plainly fresh. A bad buffer finds nothing.
 */
static ALWAYS_INLINE enum outcome hold(struct hugepin_rcache *cache, size_t number,
				       uintptr_t address, size_t length, unsigned access,
				       bool trusted, struct hugepin_region **held)
{
	struct hugepin_region *region = &cache->regions[number];
	uintptr_t state = atomic_load_explicit(&region->state, memory_order_acquire);
	uintptr_t last = atomic_load_explicit(&region->last, memory_order_acquire);
	struct hp_reader *reader;
	struct hp_use *use;
	uint64_t hits;

	if (hp_unlikely(
		    (state & (access | HP_STATE_CLOSED)) != access || address > last ||
		    length - 1 > last - address ||
		    address < atomic_load_explicit(&region->first, memory_order_acquire)))
		return ABSENT;
	if (!trusted && (state & HP_LAYER_VOLATILE) &&
	    hp_unlikely(needs_fence(cache) || !hp_cache_is_settled(cache)))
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

static ALWAYS_INLINE enum outcome hold_by_shortcut(struct hugepin_rcache *cache,
						   uintptr_t address, size_t length,
						   unsigned access, bool trusted,
						   struct hugepin_region **held)
{
	uint32_t entry = atomic_load_explicit(
		&cache->shortcuts[access][hp_shortcut_of(address)], memory_order_acquire);

	/* In a child, there is no index to go on to. */
	if (hp_unlikely(!entry))
		return ABSENT;
	entry = hp_index_descend(cache->entries, entry, HP_SHORTCUT_LEVEL,
				 HP_INDEX_LEVELS, address);
	return hold(cache, entry >> 1, address, length, access, trusted, held);
}

static ALWAYS_INLINE bool kept(struct hugepin_rcache *cache, enum outcome outcome,
			       struct hugepin_region *const *held)
{
	if (outcome == LOST_RACE)
		hugepin_rcache_put(cache, *held);
	return outcome == HELD;
}

/* Searches the volatile layers if they are @trusted, and otherwise the stable ones. */
static ALWAYS_INLINE bool hold_by_search(struct hugepin_rcache *cache, uintptr_t address,
					 size_t length, unsigned access, bool trusted,
					 struct hugepin_region **held)
{
	uint32_t layers =
		atomic_load_explicit(&cache->serving[access], memory_order_acquire) &
		(trusted ? HP_VOLATILE_LAYERS : HP_STABLE_LAYERS);

	while (layers) {
		uint32_t root = atomic_load_explicit(
			&cache->roots[hp_take_layer(&layers)], memory_order_acquire);
		uint32_t number = hp_index_find(cache->entries, root, address);

		if (number &&
		    kept(cache,
			 hold(cache, number, address, length, access, trusted, held),
			 held))
			return true;
	}
	return false;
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

static ALWAYS_INLINE bool hold_fresh(struct hugepin_rcache *cache, uintptr_t address,
				     size_t length, unsigned access, enum trust *trust,
				     struct hugepin_region **held)
{
	if (hold_by_search(cache, address, length, access, false, held))
		return true;
	if (*trust == UNCHECKED)
		*trust = check_freshness(cache);
	return *trust == TRUSTED &&
	       hold_by_search(cache, address, length, access, true, held);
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
	struct hugepin_region *held = NULL;
	int err;

	if (hold_fresh(cache, (uintptr_t)address, length, access, trust, &held)) {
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

/* It calls only by jumping, which keeps its arguments in their registers. */
int hugepin_rcache_get(struct hugepin_rcache *cache, void *address, size_t length,
		       unsigned access, struct hugepin_region **region)
{
	struct hugepin_region *held;

	if (hp_unlikely(!cache) || hp_unlikely(!region) ||
	    hp_unlikely(access >= HP_ACCESS_SETS))
		return get_slowly(cache, address, length, access, region, true);
	switch (hold_by_shortcut(cache, (uintptr_t)address, length, access, false,
				 &held)) {
	case HELD:
		*region = held;
		return 0;
	case LOST_RACE:
		return get_again(cache, address, length, access, region, held);
	default:
		return get_slowly(cache, address, length, access, region, true);
	}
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
		void *address = buffers[done].iov_base;
		size_t length = buffers[done].iov_len;
		struct hugepin_region *held = NULL;

		if (kept(cache,
			 hold_by_shortcut(cache, (uintptr_t)address, length, access,
					  trust == TRUSTED, &held),
			 &held))
			regions[done] = held;
		else
			err = get_one(cache, address, length, access, &trust, true,
				      &regions[done]);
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
		LIST_REMOVE(pin, link);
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
