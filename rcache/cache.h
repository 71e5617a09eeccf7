/*
 * The cache's data, and what its files share.
 *
 * Layers. Regions are kept apart by their rights, and by whether their memory is stable,
 * so that neighbours with different rights neither merge nor displace each other. Within
 * a layer regions may overlap, but none contains another. They are therefore in the same
 * order by their first and their last byte, and the last one that starts at or before an
 * address reaches furthest. The layer's index names that region for each page.
 *
 * A region that overlaps no other starts out loose: in the index and on a list. It joins
 * the tree when that is next searched, so one that is evicted before then never does.
 *
 * Locking. @lock guards everything that is not atomic. No backend, allocator or logger is
 * called under it. Hits and puts do without it, as follows (model: protocol.pml).
 *
 * Holds. Each thread counts its own gets and puts of each region; the sum over all
 * threads is the number of holds. A thread changes its count, and then reads the region's
 * state. Whoever wants a region gone changes the state, and then reads the counts. Only
 * the latter pays for the barrier in between, with membarrier(). So either the count is
 * seen, or the thread sees the new state: then a get undoes its hold, and a put takes the
 * lock.
 *
 * Freshness. Outside stable memory, a hit checks that @settled equals the watch's
 * activity before it last reads the state. It is stored, with release, after those
 * events' regions closed.
 */
#pragma once

#include <bsd/sys/tree.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include <hugepin.h>

#include "common/process.h"
#include "common/thread.h"
#include "rcache/index.h"
#include "rcache/watch/watch.h"

enum {
	HP_ACCESS_SETS = 16,
	/* A layer is a set of rights, plus this if its memory is not stable. */
	HP_LAYER_VOLATILE = HP_ACCESS_SETS,
	HP_LAYERS = 2 * HP_ACCESS_SETS,
};

/* Sets of layers. */
#define HP_STABLE_LAYERS UINT32_C(0x0000ffff)
#define HP_VOLATILE_LAYERS UINT32_C(0xffff0000)
#define HP_ALL_LAYERS UINT32_MAX

/* A region's state is its layer, these bits, and a count of its record's uses. */
enum {
	HP_STATE_CLOSED = HP_LAYERS, /* gets must take the lock */
	HP_STATE_REPORT = 2 * HP_LAYERS, /* puts must take the lock */
	HP_STATE_USE = 4 * HP_LAYERS,
};

/* The part of a region that is read without the lock. It changes only while closed. */
struct hugepin_region {
	atomic_uintptr_t state;
	atomic_uintptr_t first, last;
	void *handle;
};

enum hp_status {
	HP_FREE,
	HP_PINNING,
	HP_QUEUED, /* in the tree and the LRU queue */
	HP_PARKED, /* in the tree; held when its turn came, so its next put queues it */
	HP_CHUNK, /* in the tree for as long as its pool wants */
	HP_CLOSING, /* its holds are about to be counted */
	HP_RETIRED, /* held, but not to be found; its last put unpins it */
	HP_UNPINNING,
};

/* The rest of the region with the same number. */
struct hp_pin {
	struct hp_range pages;
	union {
		RB_ENTRY(hp_pin) node;
		LIST_ENTRY(hp_pin) link; /* loose or retired */
	};
	union {
		TAILQ_ENTRY(hp_pin) newcomer; /* queued, and not in the heap */
		size_t heap_position;
		struct hp_pin *next; /* free, closing or doomed */
	};
	uint64_t queued_at;
	bool in_heap;
	bool loose;
	bool overlaps; /* it has shared pages with a neighbour in its tree */
	uint8_t layer;
	uint8_t status;
};

struct hp_layer {
	RB_HEAD(hp_tree, hp_pin) tree;
	LIST_HEAD(, hp_pin) loose;
	size_t loose_count;
};

/* One thread's use of one region. Counts wrap, as puts may come from another thread. */
struct hp_use {
	_Atomic uint64_t time;
	_Atomic uint32_t holds;
};

/* Written by its thread alone; @uses and @capacity also need the lock. */
struct hp_reader {
	_Alignas(64) struct hp_use *uses;
	size_t capacity;
	_Atomic uint64_t hits;
};

/* A time of use is the cache's clock plus the low bits of the thread's count of hits. */
enum { HP_CLOCK_TICK = 1 << 20 };

/* A pin that is under way. An invalidation meanwhile spoils it. */
struct hp_flight {
	struct hp_range pages;
	bool spoiled;
	LIST_ENTRY(hp_flight) link;
};

struct hp_stable {
	struct hp_range bytes;
	size_t page_size;
	struct hp_pin *chunk; /* NULL if the caller declared it */
	RB_ENTRY(hp_stable) node;
};

struct hp_amount {
	size_t bytes, regions;
};

enum { HP_REGIONS, HP_PINS, HP_HEAP, HP_LOCKED_USES, HP_FIRST_USES, HP_RECORD_ARRAYS };

/* Lives in its arena, so all of it is zero in a child. */
struct hugepin_rcache {
	/* What hits read. */
	struct hugepin_region *regions;
	_Atomic uint32_t *entries;
	const struct hp_watch_signal *signal;
	atomic_uintptr_t settled;
	_Atomic uint64_t clock;
	bool fenced; /* other threads' unmaps are not announced in advance */
	_Atomic uint32_t serving[HP_ACCESS_SETS]; /* the layers in use that grant each */
	_Atomic uint32_t roots[HP_LAYERS];

	/* Constant. */
	bool alive, watched, lock_free;
	enum hugepin_watch watch;
	struct hugepin_backend backend;
	bool owns_backend;
	size_t page_size;
	struct hp_amount limit, idle_limit;
	struct hugepin_budget *budget;
	struct hp_pin *pins;

	_Alignas(64) pthread_mutex_t lock;
	struct hp_array arrays[HP_RECORD_ARRAYS];
	atomic_size_t records; /* numbers handed out so far, from 1 */
	struct hp_pin *free_pins, *closing, *doomed;
	TAILQ_HEAD(, hp_pin) newcomers;
	size_t queued, heap_size, unpinning;
	atomic_size_t pools;
	struct hp_amount pinned, chunks;
	size_t merge_debt;
	uint32_t layers; /* those that have a region */
	struct hp_layer by_layer[HP_LAYERS];
	struct hp_index index;
	RB_HEAD(hp_stable_tree, hp_stable) stable;
	LIST_HEAD(, hp_pin) retired;
	LIST_HEAD(, hp_flight) flights;
	struct hp_cursor cursor;
	struct hugepin_rcache_stats stats;

	/* Under the registry's lock. */
	LIST_ENTRY(hugepin_rcache) link;
	size_t visitors;
	bool leaving;

	size_t reader_count;
	uint16_t reader_indexes[HP_MAX_THREADS];
	/* By thread index. The first stays empty. */
	struct hp_reader readers[HP_MAX_THREADS];

	/* For each set of rights, into a layer that grants them. */
	_Atomic uint32_t shortcuts[HP_ACCESS_SETS][HP_SHORTCUTS];
};

static inline uint32_t hp_pin_number(const struct hugepin_rcache *cache,
				     const struct hp_pin *pin)
{
	return (uint32_t)(pin - cache->pins);
}

static inline struct hugepin_region *hp_pin_region(const struct hugepin_rcache *cache,
						   const struct hp_pin *pin)
{
	return &cache->regions[pin - cache->pins];
}

/* Replaces the region's HP_STATE_CLOSED and HP_STATE_REPORT bits. */
static inline void hp_pin_set_gates(const struct hugepin_rcache *cache,
				    const struct hp_pin *pin, uintptr_t gates)
{
	atomic_uintptr_t *state = &hp_pin_region(cache, pin)->state;
	uintptr_t rest = atomic_load_explicit(state, memory_order_relaxed) &
			 ~(uintptr_t)(HP_STATE_CLOSED | HP_STATE_REPORT);

	atomic_store_explicit(state, rest | gates, memory_order_release);
}

/* Returns the lowest layer of a set that is not empty, and takes it out. */
static inline unsigned hp_take_layer(uint32_t *layers)
{
	unsigned layer = (unsigned)__builtin_ctz(*layers);

	*layers &= *layers - 1;
	return layer;
}

static inline bool hp_cache_is_settled(const struct hugepin_rcache *cache)
{
	return atomic_load_explicit(&cache->signal->activity, memory_order_acquire) ==
	       atomic_load_explicit(&cache->settled, memory_order_acquire);
}

/* No read-modify-write instruction: a count has one writer at a time. */
static inline void hp_use_add(struct hp_use *use, int change)
{
	uint32_t holds = atomic_load_explicit(&use->holds, memory_order_relaxed);

	atomic_store_explicit(&use->holds, holds + (uint32_t)change,
			      memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

/* Needs the lock. Returns a time later than that of any use so far. */
static inline uint64_t hp_clock_tick(struct hugepin_rcache *cache)
{
	uint64_t now =
		atomic_load_explicit(&cache->clock, memory_order_relaxed) + HP_CLOCK_TICK;

	atomic_store_explicit(&cache->clock, now, memory_order_relaxed);
	return now;
}

static inline void hp_cache_lock(struct hugepin_rcache *cache)
{
	pthread_mutex_lock(&cache->lock);
}

/* Unless it says otherwise, a function below is called with the lock held. */

/* settings.c. No lock. */
int hp_settings_read(const struct hugepin_rcache_attr *given,
		     struct hugepin_rcache_attr *attr, struct hugepin_backend *backend);

/* stats.c. No lock. */
int hp_stats_check_destination(void);
void hp_stats_report(struct hugepin_rcache *cache);

/* records.c */
struct hugepin_rcache *hp_records_create(size_t max_regions);
struct hp_pin *hp_record_take(struct hugepin_rcache *cache, struct hp_range pages,
			      unsigned layer);
void hp_record_give_back(struct hugepin_rcache *cache, struct hp_pin *pin);

/* tree.c */
/* It may take out the region that it is given, and no other. */
typedef void hp_pin_fn(struct hugepin_rcache *cache, struct hp_pin *pin, void *context);

void hp_tree_visit(struct hugepin_rcache *cache, uint32_t layers, struct hp_range range,
		   hp_pin_fn *visit, void *context);
/* These two pass over loose regions. */
struct hp_pin *hp_tree_first_overlap(const struct hp_layer *layer, struct hp_range range);
struct hp_pin *hp_tree_next_overlap(struct hp_pin *pin, struct hp_range range);
struct hp_pin *hp_tree_at(struct hugepin_rcache *cache, unsigned layer,
			  uintptr_t address);
struct hp_pin *hp_tree_find(struct hugepin_rcache *cache, uint32_t layers,
			    struct hp_range range);
struct hp_pin *hp_tree_insert(struct hugepin_rcache *cache, struct hp_pin *pin);
void hp_tree_remove(struct hugepin_rcache *cache, struct hp_pin *pin);

/* holds.c */
enum { HP_FIRST_CAPACITY = 256 };

void hp_holds_prepare_thread(struct hugepin_rcache *cache); /* no lock */
void hp_holds_release_threads(struct hugepin_rcache *cache);
void hp_holds_add(struct hugepin_rcache *cache, const struct hp_pin *pin, int change);
void hp_holds_barrier(const struct hugepin_rcache *cache);
bool hp_is_held(const struct hugepin_rcache *cache, const struct hp_pin *pin);
uint64_t hp_last_use(const struct hugepin_rcache *cache, const struct hp_pin *pin);

/* lru.c */
struct hp_queued {
	uint64_t time;
	uint32_t number;
};

void hp_lru_add(struct hugepin_rcache *cache, struct hp_pin *pin);
void hp_lru_remove(struct hugepin_rcache *cache, struct hp_pin *pin);
struct hp_pin *hp_lru_oldest(struct hugepin_rcache *cache);

/* budget.c */
void hp_budget_join(struct hugepin_budget *budget);
void hp_budget_leave(struct hugepin_budget *budget);
size_t hp_budget_max_length(const struct hugepin_rcache *cache);
struct hp_amount hp_budget_idle_excess(const struct hugepin_rcache *cache, size_t length);
/* Charges a region of @length bytes, or says how much must go first, and from where. */
bool hp_budget_charge(struct hugepin_rcache *cache, size_t length,
		      struct hp_amount *excess, bool *shared);
void hp_budget_refund(struct hugepin_rcache *cache, size_t length);
void hp_budget_mark_chunk(struct hugepin_rcache *cache, size_t length, bool is_chunk);

/* retire.c */
extern HP_HIDDEN atomic_uintptr_t hp_last_unpin; /* changes when any cache has unpinned */

void hp_retire(struct hugepin_rcache *cache, struct hp_pin *pin);
void hp_keep_until_put(struct hugepin_rcache *cache, struct hp_pin *pin);
void hp_doom(struct hugepin_rcache *cache, struct hp_pin *pin);
void hp_invalidate(struct hugepin_rcache *cache, struct hp_range range, uint32_t layers);
void hp_catch_up(struct hugepin_rcache *cache);
void hp_count_closing(struct hugepin_rcache *cache);
void hp_unpin_doomed(struct hugepin_rcache *cache); /* drops the lock meanwhile */
void hp_cache_unlock(struct hugepin_rcache *cache); /* also unpins what is due */

/* evict.c. All of these drop the lock meanwhile. */
bool hp_evict(struct hugepin_rcache *cache, struct hp_amount wanted);
enum hp_donors { HP_ONLY_OWN, HP_SAME_BUDGET, HP_SAME_BACKEND, HP_ANY_CACHE };
bool hp_make_room(struct hugepin_rcache *cache, struct hp_amount wanted,
		  enum hp_donors donors);

/* pin.c. Both drop the lock meanwhile, but hp_pin_explain() needs none. */
struct hp_pin_request {
	struct hp_range pages;
	unsigned layer;
	bool optional; /* evict nothing on the backend's account */
	bool permanent; /* it will never be idle */
	bool backend_refused; /* set on failure */
};

int hp_pin(struct hugepin_rcache *cache, struct hp_pin_request *request,
	   struct hp_pin **pin);
int hp_pin_explain(const struct hugepin_rcache *cache,
		   const struct hp_pin_request *request, int err);
unsigned hp_full_access(unsigned access);

/* miss.c. No lock. With @trusted false, volatile memory is neither found nor kept. */
int hp_get_locked(struct hugepin_rcache *cache, struct hp_range bytes, unsigned access,
		  bool trusted, bool may_pin, struct hugepin_region **region);

/* stable.c */
struct hp_stable *hp_stable_find(struct hugepin_rcache *cache, struct hp_range bytes);
void hp_stable_forget_all(struct hugepin_rcache *cache); /* no lock; no other user */

/* registry.c. No lock. A visitor returns true to end the round, and gets no lock. */
typedef bool hp_visit_fn(void *context, struct hugepin_rcache *cache);

int hp_registry_add(struct hugepin_rcache *cache);
void hp_registry_remove(struct hugepin_rcache *cache);
bool hp_registry_visit(hp_visit_fn *visit, void *context);
