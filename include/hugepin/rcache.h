/* The registration cache. Include <hugepin.h>. */
#ifndef HUGEPIN_RCACHE_H
#define HUGEPIN_RCACHE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hugepin_backend;
struct hugepin_budget;
struct hugepin_rcache;
struct hugepin_region;

/* How a cache learns that pages went away. */
enum hugepin_watch {
	HUGEPIN_WATCH_DEFAULT, /* the kernel tells us; safe for any memory */
	HUGEPIN_WATCH_HOOKS, /* the kernel and libucm tell us; no system call on a hit */
	HUGEPIN_WATCH_CALLER, /* the caller invalidates; no system call on a hit */
	HUGEPIN_WATCH_NONE, /* only pool and declared-stable memory stays pinned */
};

/**
 * hugepin_rcache_attr:
 * @size: sizeof(struct hugepin_rcache_attr)
 * @backend: copied; NULL pins through a private io_uring
 * @watch: how the cache learns that pages went away
 * @max_bytes: the most bytes pinned at once: idle, held, and retired but still held.
 *             With 0, idle regions are evicted beyond an eighth of the machine's memory.
 * @max_regions: the most regions pinned at once, or 0
 * @budget: further limits, shared with other caches, or NULL
 *
 * Since: 0.1
 */
struct hugepin_rcache_attr {
	size_t size;
	const struct hugepin_backend *backend;
	enum hugepin_watch watch;
	size_t max_bytes, max_regions;
	struct hugepin_budget *budget;
};

/**
 * hugepin_rcache_create:
 * @attr: the settings, or NULL for the defaults
 * @cache: receives the cache
 *
 * Where userfaultfd is denied the cache still works, but pins ordinary memory for each
 * use. A cache belongs to the process that made it: in a child, gets fail with -ECHILD,
 * and nothing is unpinned.
 *
 * Returns: 0, -EINVAL, -ENOMEM, or -ELIBACC if HUGEPIN_WATCH_HOOKS cannot use libucm.
 * Since: 0.1
 */
int hugepin_rcache_create(const struct hugepin_rcache_attr *attr,
			  struct hugepin_rcache **cache);

/**
 * hugepin_rcache_destroy:
 * @cache: the cache to free
 *
 * Unpins every region and frees @cache. No other thread may be using it.
 *
 * Returns: 0, or -EBUSY while a region is held or a pool uses @cache; it is then still
 * usable.
 * Since: 0.1
 */
int hugepin_rcache_destroy(struct hugepin_rcache *cache);

/**
 * hugepin_rcache_get:
 * @cache: the cache
 * @address: the buffer's first byte
 * @length: its length, which is not 0
 * @access: HUGEPIN_ACCESS_* bits
 * @region: receives a region that covers the buffer with at least those rights
 *
 * The region stays pinned until hugepin_rcache_put(), whatever happens to its range.
 *
 * Returns: 0, -EINVAL, -EFAULT for memory that cannot be pinned, -E2BIG beyond the
 * backend's largest range, -ENOMEM at a limit when nothing is left to evict, or the
 * backend's error.
 * Since: 0.1
 */
int hugepin_rcache_get(struct hugepin_rcache *cache, void *address, size_t length,
		       unsigned access, struct hugepin_region **region);

/**
 * hugepin_rcache_get_many:
 * @cache: the cache
 * @buffers: the buffers
 * @count: how many there are
 * @access: HUGEPIN_ACCESS_* bits
 * @regions: receives a region for each buffer; on failure its contents mean nothing
 *
 * Gets all of the buffers or none. A batch of hits makes one system call at most.
 *
 * Returns: as hugepin_rcache_get().
 * Since: 0.1
 */
int hugepin_rcache_get_many(struct hugepin_rcache *cache, const struct iovec *buffers,
			    size_t count, unsigned access,
			    struct hugepin_region **regions);

/**
 * hugepin_rcache_lookup:
 * @cache: the cache
 * @address: the buffer's first byte
 * @length: its length, which is not 0
 * @access: HUGEPIN_ACCESS_* bits
 * @region: receives the region, held
 *
 * Like hugepin_rcache_get(), but never pins.
 *
 * Returns: 0, -EINVAL, or -ENOENT if the buffer is not cached.
 * Since: 0.1
 */
int hugepin_rcache_lookup(struct hugepin_rcache *cache, void *address, size_t length,
			  unsigned access, struct hugepin_region **region);

/**
 * hugepin_rcache_put:
 * @cache: the cache that @region came from
 * @region: a held region, or NULL
 *
 * Gives back one hold. Any thread may do so.
 *
 * Since: 0.1
 */
void hugepin_rcache_put(struct hugepin_rcache *cache, struct hugepin_region *region);

/**
 * hugepin_rcache_invalidate:
 * @cache: the cache
 * @address: the range's first byte
 * @length: its length
 *
 * Forgets every region that touches the range. Idle ones are unpinned now, and held ones
 * at their last put. A pool's chunks stay.
 *
 * Since: 0.1
 */
void hugepin_rcache_invalidate(struct hugepin_rcache *cache, void *address,
			       size_t length);

/**
 * hugepin_notify_unmap:
 * @address: the first byte of a range whose pages are about to go away
 * @length: its length
 *
 * Invalidates the range in every cache of the process, before that cache's next get. It
 * does not lock, allocate or unpin, so an allocator hook or a signal handler may call it.
 *
 * Since: 0.1
 */
void hugepin_notify_unmap(void *address, size_t length);

/**
 * hugepin_declare_helper_threads:
 * @most: how many threads the runtime has started for itself
 *
 * For a runtime whose program is single-threaded, as under MPI_THREAD_SINGLE. It promises
 * that the other threads now alive last as long as the caches, and call
 * hugepin_notify_unmap() before they unmap memory that may be cached. The calling
 * thread's default-mode hits then make no system call, while there is no further thread.
 *
 * Call it after hugepin_rcache_create(). It does nothing if there are more than @most
 * other threads, not counting the library's own.
 *
 * Since: 0.1
 */
void hugepin_declare_helper_threads(unsigned most);

/**
 * hugepin_rcache_evict:
 * @cache: the cache
 *
 * Unpins the idle region that was used least recently.
 *
 * Returns: 0, or -ENOENT if none is idle.
 * Since: 0.1
 */
int hugepin_rcache_evict(struct hugepin_rcache *cache);

/**
 * hugepin_rcache_flush:
 * @cache: the cache
 *
 * Unpins every idle region. A pool's chunks stay.
 *
 * Since: 0.1
 */
void hugepin_rcache_flush(struct hugepin_rcache *cache);

/**
 * hugepin_rcache_add_stable:
 * @cache: the cache
 * @address: the range's first byte
 * @length: its length
 *
 * Promises that the range keeps its pages until hugepin_rcache_remove_stable(). Buffers
 * inside it are then cached in every mode, shared and file-backed ones too, and a hit
 * makes no system call.
 *
 * Returns: 0, -EINVAL, -ENOMEM, or -EEXIST if it overlaps a stable range or a pool.
 * Since: 0.1
 */
int hugepin_rcache_add_stable(struct hugepin_rcache *cache, void *address, size_t length);

/**
 * hugepin_rcache_remove_stable:
 * @cache: the cache
 * @address: the address given to hugepin_rcache_add_stable()
 *
 * Ends the promise, and invalidates the range.
 *
 * Returns: 0, or -ENOENT.
 * Since: 0.1
 */
int hugepin_rcache_remove_stable(struct hugepin_rcache *cache, void *address);

/**
 * hugepin_rcache_stats:
 * @size: sizeof(struct hugepin_rcache_stats), set by the caller
 * @hits: gets that the cache served
 * @misses: gets that had to pin
 * @pins: pins that succeeded
 * @unpins: unpins
 * @pin_failures: pins that the backend refused
 * @merges: pins that took in an overlapping region
 * @evictions: idle regions unpinned to make room, or on request
 * @invalidations: regions dropped because their pages went away
 * @pinned_bytes: bytes pinned now
 * @pinned_regions: regions pinned now
 * @uncached_unwatched: misses not cached because there is no watch: see @watch_error
 * @uncached_shared: because the memory is shared or file-backed
 * @uncached_refused: because the mapping cannot be watched: another userfaultfd has it,
 * or the process has too many mappings
 * @uncached_changing: because its pages were being unmapped or discarded just then
 * @watch_error: 0, or the -errno that keeps the kernel from watching for this cache
 *
 * Since: 0.1
 */
struct hugepin_rcache_stats {
	size_t size;
	uint64_t hits, misses;
	uint64_t pins, unpins, pin_failures, merges, evictions, invalidations;
	uint64_t pinned_bytes, pinned_regions;
	uint64_t uncached_unwatched, uncached_shared, uncached_refused, uncached_changing;
	int64_t watch_error;
};

/**
 * hugepin_rcache_get_stats:
 * @cache: the cache
 * @stats: receives the counters; set its size first
 *
 * Returns: 0, or -EINVAL.
 * Since: 0.1
 */
int hugepin_rcache_get_stats(struct hugepin_rcache *cache,
			     struct hugepin_rcache_stats *stats);

/**
 * hugepin_rcache_check:
 * @cache: the cache
 *
 * Checks the cache's trees, and recomputes its counts from them. For tests: it takes time
 * in proportion to the number of regions.
 *
 * Returns: 0, or -EUCLEAN; hugepin_last_error() then names the broken rule.
 * Since: 0.1
 */
int hugepin_rcache_check(struct hugepin_rcache *cache);

/**
 * hugepin_region_handle:
 * @region: a held region
 *
 * Returns: what the backend's pin gave.
 * Since: 0.1
 */
void *hugepin_region_handle(const struct hugepin_region *region);

/**
 * hugepin_region_range:
 * @region: a held region
 *
 * Returns: the whole pages that are pinned.
 * Since: 0.1
 */
struct iovec hugepin_region_range(const struct hugepin_region *region);

/**
 * hugepin_budget_create:
 * @max_bytes: the most bytes that its caches pin together, or 0
 * @max_regions: the most regions that they pin together, or 0
 * @budget: receives the budget, for hugepin_rcache_attr
 *
 * A cache that needs room evicts its own idle regions first, and then the others'.
 *
 * Returns: 0, -EINVAL, or -ENOMEM.
 * Since: 0.1
 */
int hugepin_budget_create(size_t max_bytes, size_t max_regions,
			  struct hugepin_budget **budget);

/**
 * hugepin_budget_destroy:
 * @budget: the budget to free
 *
 * Returns: 0, or -EBUSY while a cache uses it.
 * Since: 0.1
 */
int hugepin_budget_destroy(struct hugepin_budget *budget);

#ifdef __cplusplus
}
#endif

#endif
