/* The hugepage pool. Include <hugepin.h>. */
#ifndef HUGEPIN_MPOOL_H
#define HUGEPIN_MPOOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hugepin_mpool;
struct hugepin_rcache;
struct hugepin_region;

enum {
	HUGEPIN_MPOOL_STRICT = 1, /* fail, and take no smaller pages or other node */
	HUGEPIN_MPOOL_SHARED = 2, /* other processes may map it: hugepin_mpool_export() */
};

/* Where a pool's pages are placed. */
enum hugepin_numa {
	HUGEPIN_NUMA_DEFAULT, /* by HUGEPIN_NODE, or else by the thread's own policy */
	HUGEPIN_NUMA_NODE, /* on the node that the attribute names */
	HUGEPIN_NUMA_LOCAL, /* on the node of the thread that creates the pool */
	HUGEPIN_NUMA_INTERLEAVE, /* over every node that the process may use */
	HUGEPIN_NUMA_DEVICE, /* on an RDMA device's node, if it has one */
};

/* What a chunk is made of, in the order in which a pool tries them. */
enum hugepin_backing {
	HUGEPIN_BACKING_HUGETLBFS, /* a nameless file on a hugetlbfs mount */
	HUGEPIN_BACKING_HUGETLB, /* hugetlb pages, without a mount */
	HUGEPIN_BACKING_THP, /* transparent hugepages */
	HUGEPIN_BACKING_BASE, /* base pages */
};

/**
 * hugepin_mpool_attr:
 * @size: sizeof(struct hugepin_mpool_attr)
 * @rcache: the cache that pins each chunk, or NULL for hugepages without pinning
 * @access: the HUGEPIN_ACCESS_* rights of every chunk; local write is always added
 * @flags: HUGEPIN_MPOOL_* bits
 * @page_size: the page size to try first. With 0 it is HUGEPIN_PAGE_SIZE, or else the
 *             largest that is available and that the request would not mostly waste.
 * @mount: the only hugetlbfs mount to take hugetlb pages from, or NULL for any
 * @max_bytes: the most bytes mapped at once, or 0
 * @reserve_bytes: bytes to map and pin at once, and to keep until the pool is destroyed
 * @max_idle_bytes: how many bytes of empty chunks to keep for each thread. With 0 it
 *                  starts at 32 MiB, and rises up to 1 GiB if chunks are mapped again.
 * @numa: where pages are placed
 * @node: the node, for HUGEPIN_NUMA_NODE
 * @device: a name such as "mlx5_0", for HUGEPIN_NUMA_DEVICE
 *
 * Since: 0.1
 */
struct hugepin_mpool_attr {
	size_t size;
	struct hugepin_rcache *rcache;
	unsigned access, flags;
	size_t page_size;
	const char *mount;
	size_t max_bytes, reserve_bytes, max_idle_bytes;
	enum hugepin_numa numa;
	int node;
	const char *device;
};

/**
 * hugepin_mpool_create:
 * @attr: the settings, or NULL for the defaults; its strings are not kept
 * @pool: receives the pool
 *
 * A pool belongs to the process that made it. A child does not inherit its memory: there,
 * hugepin_mpool_free() and hugepin_mpool_destroy() do nothing; other calls are -ECHILD.
 *
 * While a backend pins or unpins a chunk it may free to the pool, and allocate what the
 * pool has room for. A call that would grow, trim or count the pool is -EDEADLK there.
 *
 * Returns: 0, -EINVAL, -ENODEV for an unknown device, the error from looking up the
 * mount, such as -ENOENT, or as hugepin_mpool_alloc() if the reserve cannot be had.
 * Since: 0.1
 */
int hugepin_mpool_create(const struct hugepin_mpool_attr *attr,
			 struct hugepin_mpool **pool);

/**
 * hugepin_mpool_destroy:
 * @pool: the pool to free, or NULL
 *
 * Unpins and unmaps all of its memory, freed or not. No other thread may be using @pool.
 *
 * Returns: 0, or -EBUSY while a region on its memory is held; @pool is then still usable.
 * Since: 0.1
 */
int hugepin_mpool_destroy(struct hugepin_mpool *pool);

/**
 * hugepin_mpool_alloc:
 * @pool: the pool
 * @size: how many bytes, which is not 0
 * @alignment: a power of two, or 0; a block is always aligned to at least 64 bytes
 * @memory: receives the block
 *
 * The block's pages are present and pinned, so touching them raises no signal, and
 * hugepin_rcache_get() on them makes no system call.
 *
 * Returns: 0, -EINVAL, -ENOMEM at a limit, which hugepin_last_error() names, -EPERM if
 * the pool is strict and may not place pages, or the backend's error.
 * Since: 0.1
 */
int hugepin_mpool_alloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			void **memory);

/**
 * hugepin_mpool_zalloc:
 * @pool: the pool
 * @size: how many bytes, which is not 0
 * @alignment: a power of two, or 0
 * @memory: receives the block, filled with zeroes
 *
 * Returns: as hugepin_mpool_alloc().
 * Since: 0.1
 */
int hugepin_mpool_zalloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			 void **memory);

/**
 * hugepin_mpool_alloc_region:
 * @pool: a pool that was created with a cache
 * @size: how many bytes, which is not 0
 * @alignment: a power of two, or 0
 * @memory: receives the block
 * @region: receives its region in that cache, with the pool's rights, held
 *
 * Give them back with hugepin_rcache_put() and hugepin_mpool_free().
 *
 * Returns: as hugepin_mpool_alloc() and hugepin_rcache_get().
 * Since: 0.1
 */
int hugepin_mpool_alloc_region(struct hugepin_mpool *pool, size_t size, size_t alignment,
			       void **memory, struct hugepin_region **region);

/**
 * hugepin_mpool_realloc:
 * @pool: the pool
 * @size: the new size, which is not 0
 * @alignment: a power of two, or 0
 * @memory: holds a block or NULL, and receives the resized block, which may have moved
 *
 * Keeps the contents up to the smaller size. On failure the old block is untouched.
 *
 * Returns: as hugepin_mpool_alloc(); -EINVAL also if @memory holds no live block.
 * Since: 0.1
 */
int hugepin_mpool_realloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			  void **memory);

/**
 * hugepin_mpool_free:
 * @pool: the pool
 * @memory: a block, or NULL
 *
 * Any thread may free a block. A pointer that is not a live block of @pool changes
 * nothing: it is logged as an error, and counted in bad_frees.
 *
 * Since: 0.1
 */
void hugepin_mpool_free(struct hugepin_mpool *pool, void *memory);

/**
 * hugepin_mpool_usable_size:
 * @pool: the pool
 * @memory: any pointer
 *
 * Returns: how many bytes of the block may be used, or 0 if @memory is no live block.
 * Since: 0.1
 */
size_t hugepin_mpool_usable_size(struct hugepin_mpool *pool, const void *memory);

/**
 * hugepin_mpool_contains:
 * @pool: the pool
 * @address: any pointer
 *
 * Returns: 1 if @address lies in one of the pool's chunks, allocated or not, and else 0.
 * Since: 0.1
 */
int hugepin_mpool_contains(struct hugepin_mpool *pool, const void *address);

/**
 * hugepin_mpool_info:
 * @size: sizeof(struct hugepin_mpool_info), set by the caller
 * @chunk: the chunk that holds the address
 * @page_size: the size of its pages
 * @backing: what it is made of
 * @node: the node of the page at the address, or -1 if the kernel will not say
 *
 * Since: 0.1
 */
struct hugepin_mpool_info {
	size_t size;
	struct iovec chunk;
	size_t page_size;
	enum hugepin_backing backing;
	int node;
};

/**
 * hugepin_mpool_query:
 * @pool: the pool
 * @address: any byte of a block
 * @info: receives which pages the block got; set its size first
 *
 * Returns: 0, -EINVAL, or -ENOENT if @address is not in the pool.
 * Since: 0.1
 */
int hugepin_mpool_query(struct hugepin_mpool *pool, const void *address,
			struct hugepin_mpool_info *info);

/**
 * hugepin_backing_name:
 * @backing: a kind of memory
 *
 * Returns: "hugetlbfs", "hugetlb", "transparent hugepages", "base pages" or "unknown".
 * Since: 0.1
 */
const char *hugepin_backing_name(enum hugepin_backing backing);

/**
 * hugepin_mpool_trim:
 * @pool: the pool
 *
 * Gives every empty chunk back to the system, except the reserve. A chunk on which a
 * region is held stays mapped until the pool is next trimmed, grows or shrinks.
 *
 * Returns: how many bytes were unmapped.
 * Since: 0.1
 */
size_t hugepin_mpool_trim(struct hugepin_mpool *pool);

/**
 * hugepin_mpool_add_cache:
 * @pool: the pool
 * @cache: a further cache, such as that of a second card
 * @access: the HUGEPIN_ACCESS_* rights of the chunks in @cache
 *
 * Pins every chunk, present and future, in @cache too. On failure none is.
 *
 * Returns: 0, -EINVAL, -EEXIST, or as hugepin_rcache_get().
 * Since: 0.1
 */
int hugepin_mpool_add_cache(struct hugepin_mpool *pool, struct hugepin_rcache *cache,
			    unsigned access);

/**
 * hugepin_mpool_remove_cache:
 * @pool: the pool
 * @cache: a cache given to hugepin_mpool_add_cache()
 *
 * Unpins every chunk from @cache. No other thread may be getting pool memory from it.
 *
 * Returns: 0, -EINVAL, -ENOENT, or -EBUSY while @cache has a held region on the pool.
 * Since: 0.1
 */
int hugepin_mpool_remove_cache(struct hugepin_mpool *pool, struct hugepin_rcache *cache);

/**
 * hugepin_mpool_export:
 * @pool: a pool with HUGEPIN_MPOOL_SHARED
 * @address: any byte of a block
 * @fd: receives a new close-on-exec descriptor of the block's chunk; the caller closes it
 * @offset: receives where @address lies in that chunk
 *
 * A process that is sent @fd can read and write the whole chunk, other blocks included.
 * The chunk has no name, and its pages are freed when the last process lets go or dies.
 *
 * Returns: 0, -EINVAL, -ENOENT if @address is not in the pool, or -EMFILE.
 * Since: 0.1
 */
int hugepin_mpool_export(struct hugepin_mpool *pool, const void *address, int *fd,
			 size_t *offset);

/**
 * hugepin_segment_map:
 * @fd: a descriptor from hugepin_mpool_export(), in any process; it is not kept
 * @segment: receives the mapping of the whole chunk
 *
 * Pass the segment to hugepin_rcache_add_stable() to have its registrations cached.
 *
 * Returns: 0, -EBADF, -EINVAL, or -ENOMEM.
 * Since: 0.1
 */
int hugepin_segment_map(int fd, struct iovec *segment);

/**
 * hugepin_segment_unmap:
 * @segment: what hugepin_segment_map() gave
 *
 * Returns: 0, or -EINVAL.
 * Since: 0.1
 */
int hugepin_segment_unmap(const struct iovec *segment);

/**
 * hugepin_mpool_stats:
 * @size: sizeof(struct hugepin_mpool_stats), set by the caller
 * @live_blocks: blocks allocated and not yet freed
 * @live_bytes: their sizes, as the pool rounded them up
 * @chunks: chunks mapped now
 * @mapped_bytes: their bytes
 * @peak_mapped_bytes: the most that @mapped_bytes has been
 * @backing_bytes: @mapped_bytes for each enum hugepin_backing
 * @maps: chunks ever mapped
 * @unmaps: chunks given back
 * @fallbacks: chunks that did not get the pages or the node that a strict pool insists on
 * @bad_frees: double and foreign frees, which were ignored
 *
 * Since: 0.1
 */
struct hugepin_mpool_stats {
	size_t size;
	uint64_t live_blocks, live_bytes;
	uint64_t chunks, mapped_bytes, peak_mapped_bytes;
	uint64_t backing_bytes[HUGEPIN_BACKING_BASE + 1];
	uint64_t maps, unmaps, fallbacks, bad_frees;
};

/**
 * hugepin_mpool_get_stats:
 * @pool: the pool
 * @stats: receives the counters; set its size first
 *
 * The pool's other threads pause while it counts.
 *
 * Returns: 0, or -EINVAL.
 * Since: 0.1
 */
int hugepin_mpool_get_stats(struct hugepin_mpool *pool,
			    struct hugepin_mpool_stats *stats);

/**
 * hugepin_mpool_check:
 * @pool: the pool
 *
 * Checks the pool's lists, and recomputes its counts from them. For tests: it takes time
 * in proportion to the number of blocks.
 *
 * Returns: 0, -EINVAL, or -EUCLEAN; hugepin_last_error() then names the broken rule.
 * Since: 0.1
 */
int hugepin_mpool_check(struct hugepin_mpool *pool);

#ifdef __cplusplus
}
#endif

#endif
