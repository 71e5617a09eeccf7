/*
 * The pool's insides. None of it is in pinned memory, where a peer could overwrite it.
 *
 * A chunk is one mapping, and belongs to a heap, which cuts it into spans. A span is
 * free, one large block, or a slab of equal small blocks. Each thread keeps freed small
 * blocks in bins of its own.
 *
 * Concurrency. A thread touches the allocator only between hp_enter() and hp_leave(),
 * which are plain stores to its own flag. hp_stop() waits until every thread has left,
 * and keeps them out: the caller then owns everything. Chunks come and go only then, so
 * finding one needs no lock. Whoever has entered or stopped calls no backend or logger.
 *
 * Lock order: resize_lock, stop_lock, a thread's slab lock, a heap's lock.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "common/thread.h"
#include "mpool/lock.h"
#include "mpool/pages.h"

enum {
	HP_GRAIN = 64, /* blocks are multiples of this */
	HP_UNIT = 4096, /* and spans of this, whatever the page size */
	HP_SMALL_MAX = 65536,
	HP_CLASSES = 64,
	HP_BIN_DEPTH = 32,
	HP_HEAPS = 16,
	HP_FREE_LISTS = 256,
	HP_HINTS = 8192,
	HP_HINT_SHIFT = 21,
	HP_LINE_PAIR = 128, /* processors fetch cache lines in pairs */
};

/*
 * A tag describes the small block that starts at a grain. It is 0 if none does or the
 * block is back in its slab, the class plus 1 while it is live, and a thread's mark while
 * it is in that thread's bin. If two threads free a block at once, both may put it in
 * their bins: only the entry whose mark stuck counts, and the other is dropped later.
 */
typedef _Atomic uint16_t hp_tag;

enum { HP_TAG_BINNED = 0x8000 };

enum hp_span_kind { HP_SPAN_FREE, HP_SPAN_LARGE, HP_SPAN_SLAB };

struct hp_span {
	/* Under the heap's lock. A slab stays in place while it has blocks out. */
	struct hp_chunk *chunk;
	size_t offset, length;
	struct hp_span *before, *after; /* its neighbours in the chunk */
	enum hp_span_kind kind;

	/* In a free list or the spares. A slab's is under its owner's lock. */
	LIST_ENTRY(hp_span) link;

	/* Under the owner's lock. */
	struct hp_slabs *owner;
	uint64_t free_blocks;
};

LIST_HEAD(hp_span_list, hp_span);

struct hp_chunk {
	struct hp_mapping mapping;
	hp_tag *tags; /* one for each grain */
	/* By unit, under the heap's lock: a span at its first, a slab at each. */
	struct hp_span **spans;
	struct hp_heap *heap;
	size_t piece_length; /* if it is pinned in pieces, or else 0 */
	bool is_reserve, is_fallback;

	/* Under resize_lock. */
	LIST_HEAD(, hp_piece) pieces;
	LIST_ENTRY(hp_chunk) link;
};

struct hp_heap {
	_Alignas(HP_LINE_PAIR) struct hp_lock lock;
	size_t free_bytes;
	size_t idle_bytes; /* in empty chunks, the reserve aside */
	size_t large_blocks, large_bytes;
	struct hp_span_list spares;
	uint64_t occupied[HP_FREE_LISTS / 64];
	struct hp_span_list free[HP_FREE_LISTS];
};

/* One thread's slabs, so that threads do not write to neighbouring tags. */
struct hp_slabs {
	struct hp_lock lock;
	size_t blocks_out, bytes_out; /* live, or in any thread's bin */
	struct hp_span_list partial[HP_CLASSES];
};

struct hp_block {
	void *memory;
	hp_tag *tag;
};

struct hp_bin {
	size_t count;
	struct hp_block blocks[HP_BIN_DEPTH]; /* oldest first */
};

struct hp_thread {
	_Alignas(HP_LINE_PAIR) atomic_bool entered;
	atomic_bool stopped;
	uint16_t mark;
	unsigned collisions; /* waits for a heap that is not its home */
	unsigned home;
	struct hp_bin bins[HP_CLASSES];
	struct hp_slabs slabs;
	LIST_ENTRY(hp_thread) link;
};

/* Zeroed in a child. */
struct hp_process {
	bool is_owner;
	/* By thread index. NULL sends that thread down the slow path. */
	struct hp_thread *quick[HP_MAX_THREADS];
};

/* A cache that pins the pool's chunks. */
struct hp_pinner {
	struct hugepin_rcache *cache;
	unsigned access;
	LIST_ENTRY(hp_pinner) link;
};

struct hugepin_mpool {
	/* Constant. */
	struct hp_process *process;
	struct hugepin_mpool_attr attr; /* without its strings */
	struct hp_sources sources;
	bool has_barrier, is_poisoned;
	uint8_t classes[HP_SMALL_MAX / HP_GRAIN]; /* by a block's last grain */

	/* Changed only with resize_lock held and the threads stopped. */
	struct hp_chunk *hints[HP_HINTS]; /* a guess by address bits */
	struct hp_chunk **chunks; /* by address */
	size_t chunk_count, chunk_capacity;
	size_t heap_bytes[HP_HEAPS];
	size_t idle_limit; /* for each heap */
	bool may_spread; /* threads that collide may get chunks of their own */

	struct hp_heap heaps[HP_HEAPS];

	_Alignas(HP_LINE_PAIR) pthread_mutex_t stop_lock;
	LIST_HEAD(, hp_thread) thread_list;
	/* Each is read without the lock by the thread that has its index. */
	struct hp_thread *threads[HP_MAX_THREADS];
	struct hp_thread *stand_in; /* for whoever holds stop_lock */

	pthread_mutex_t resize_lock;
	int cancel_state;
	LIST_HEAD(, hp_pinner) pinners;
	LIST_HEAD(, hp_chunk) retired; /* out of the heaps, but not yet unpinned */
	struct hugepin_mpool_stats stats; /* those about chunks */
	uint64_t peak_live_bytes; /* as seen whenever the pool had to grow */
	uint64_t fair_bytes; /* how much that justifies mapping */
	size_t shed_bytes; /* given back unasked, and not yet mapped again */
	bool is_tight; /* the latest attempt to grow failed */
	bool fell_back; /* the latest chunk did */

	atomic_bool is_overfull; /* a heap's idle bytes passed the limit */
	atomic_size_t bad_frees;
};

/* What a caller needs. */
struct hp_request {
	size_t length, alignment; /* of the span: the large block, or a slab */
	unsigned size_class; /* HP_CLASSES for a large block */
	bool is_thorough; /* the threads are stopped: look everywhere before growing */
};

static inline unsigned hp_tag_read(hp_tag *tag)
{
	return atomic_load_explicit(tag, memory_order_relaxed);
}

static inline void hp_tag_write(hp_tag *tag, unsigned value)
{
	atomic_store_explicit(tag, (uint16_t)value, memory_order_relaxed);
}

static inline size_t hp_chunk_offset(const struct hp_chunk *chunk, const void *address)
{
	return (uintptr_t)address - (uintptr_t)chunk->mapping.base;
}

static inline bool hp_chunk_holds(const struct hp_chunk *chunk, const void *address)
{
	return hp_chunk_offset(chunk, address) < chunk->mapping.length;
}

/* pool.c */

int hp_pool_validate_access(unsigned access);

static inline int hp_pool_validate(const struct hugepin_mpool *pool)
{
	if (hp_unlikely(!pool))
		return hp_fail(-EINVAL, "pool is NULL");
	if (hp_unlikely(!pool->process->is_owner))
		return hp_fail(-ECHILD, "the pool belongs to the parent process");
	return 0;
}

/* threads.c */

int hp_threads_init(struct hugepin_mpool *pool);
void hp_threads_free(struct hugepin_mpool *pool);

static inline void hp_leave_quickly(struct hp_thread *thread)
{
	atomic_store_explicit(&thread->entered, false, memory_order_release);
}

/* The fence between this store and this load is the one that hp_stop() forces on us. */
static inline bool hp_enter_quickly(struct hp_thread *thread)
{
	atomic_store_explicit(&thread->entered, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (hp_likely(!atomic_load_explicit(&thread->stopped, memory_order_acquire)))
		return true;
	hp_leave_quickly(thread);
	return false;
}

/* Takes stop_lock and returns the stand-in, unless the thread can enter after all. */
struct hp_thread *hp_enter_slowly(struct hugepin_mpool *pool);

static inline struct hp_thread *hp_enter(struct hugepin_mpool *pool)
{
	struct hp_thread *thread = pool->threads[hp_thread_index];

	return hp_likely(thread && hp_enter_quickly(thread)) ? thread :
							       hp_enter_slowly(pool);
}

static inline void hp_leave(struct hugepin_mpool *pool, struct hp_thread *thread)
{
	if (hp_unlikely(thread == pool->stand_in))
		pthread_mutex_unlock(&pool->stop_lock);
	else
		hp_leave_quickly(thread);
}

/* Returns the state through which the caller may allocate until hp_resume(). */
struct hp_thread *hp_stop(struct hugepin_mpool *pool);
void hp_resume(struct hugepin_mpool *pool);

/* chunks.c */

struct hp_chunk *hp_chunk_new(const struct hp_mapping *mapping);
void hp_chunk_delete(struct hp_chunk *chunk);
int hp_chunks_insert(struct hugepin_mpool *pool, struct hp_chunk *chunk);
void hp_chunks_remove(struct hugepin_mpool *pool, size_t position);
struct hp_chunk *hp_chunks_search(const struct hugepin_mpool *pool, const void *address);

static inline struct hp_chunk *hp_chunks_guess(const struct hugepin_mpool *pool,
					       const void *address)
{
	struct hp_chunk *chunk =
		pool->hints[((uintptr_t)address >> HP_HINT_SHIFT) % HP_HINTS];

	return chunk && hp_chunk_holds(chunk, address) ? chunk : NULL;
}

static inline struct hp_chunk *hp_chunks_find(const struct hugepin_mpool *pool,
					      const void *address)
{
	struct hp_chunk *chunk = hp_chunks_guess(pool, address);

	return hp_likely(chunk) ? chunk : hp_chunks_search(pool, address);
}

/* heap.c */

unsigned hp_heap_list_of(size_t length);
bool hp_heap_is_idle(const struct hp_span *span);
int hp_heap_add_chunk(struct hugepin_mpool *pool, unsigned home, struct hp_chunk *chunk);
/* Any blocks that are left in the chunk are forgotten. */
void hp_heap_remove_chunk(struct hugepin_mpool *pool, struct hp_chunk *chunk);
void hp_heap_drop_spares(struct hp_heap *heap);

/* From the thread's home, or else from another heap. NULL if the pool should grow. */
struct hp_span *hp_heap_take(struct hugepin_mpool *pool, struct hp_thread *thread,
			     const struct hp_request *request);
bool hp_heap_is_crowded(const struct hugepin_mpool *pool, const struct hp_thread *thread);
void hp_heap_give_slab(struct hugepin_mpool *pool, struct hp_span *slab);

/* The length of the large block at @offset, or 0 if there is none. */
size_t hp_heap_block_length(struct hp_chunk *chunk, size_t offset);
bool hp_heap_give_block(struct hugepin_mpool *pool, struct hp_chunk *chunk,
			size_t offset);

/* slab.c */

size_t hp_class_size(unsigned size_class);
void hp_classes_init(struct hugepin_mpool *pool);
size_t hp_slab_length(unsigned size_class);

/* Fills an empty bin from the thread's slabs, or else from a new one. */
bool hp_bin_refill(struct hugepin_mpool *pool, struct hp_thread *thread,
		   const struct hp_request *request);
/* Returns the bin's oldest @count blocks to their slabs. */
void hp_bin_flush(struct hugepin_mpool *pool, struct hp_thread *thread,
		  unsigned size_class, size_t count);
/* With the threads stopped: empties every bin. */
void hp_bins_drain(struct hugepin_mpool *pool);

/* alloc.c */

/* A block from the chunks that there are, or NULL. The caller has entered or stopped. */
void *hp_pool_take(struct hugepin_mpool *pool, struct hp_thread *thread,
		   const struct hp_request *request);

/* resize.c */

/* Validates @pool too. -EDEADLK from inside a callback that runs under the lock. */
int hp_resize_lock(struct hugepin_mpool *pool);
void hp_resize_unlock(struct hugepin_mpool *pool);
void hp_reset_idle_limit(struct hugepin_mpool *pool);
int hp_pool_reserve(struct hugepin_mpool *pool, size_t length);
int hp_pool_grow(struct hugepin_mpool *pool, const struct hp_request *request,
		 void **memory);
void hp_pool_shrink(struct hugepin_mpool *pool);
/* No region on the pool may be held. */
void hp_pool_release_all(struct hugepin_mpool *pool);

/* stats.c */

/* With the threads stopped. */
struct hugepin_mpool_stats hp_pool_count(const struct hugepin_mpool *pool);

/* acquire.c */

struct hp_order {
	size_t length, alignment;
	bool is_exact; /* leave no room for later requests */
	bool is_strict;
};

/* Maps and pins a chunk. On failure @reason says why, and no error is set yet. */
int hp_chunk_acquire(struct hugepin_mpool *pool, const struct hp_order *order,
		     struct hp_chunk **chunk, char reason[HP_REASON_SIZE]);

/* pinners.c: the caller holds resize_lock. */

int hp_pinner_add(struct hugepin_mpool *pool, struct hugepin_rcache *cache,
		  unsigned access);
void hp_pinners_free(struct hugepin_mpool *pool);
/* The longest range that every cache can pin at once. */
size_t hp_pinners_max_length(const struct hugepin_mpool *pool);
int hp_chunk_pin(struct hugepin_mpool *pool, struct hp_chunk *chunk);

/* A NULL @cache means every cache. After -EBUSY some of the chunk is still pinned. */
int hp_chunk_unpin(struct hp_chunk *chunk, const struct hugepin_rcache *cache);
bool hp_pool_is_held(const struct hugepin_mpool *pool,
		     const struct hugepin_rcache *cache);

/* poison.c: hp_poison_start() says whether a checker is watching. */

bool hp_poison_start(const struct hugepin_mpool *pool);
void hp_poison_end(const struct hugepin_mpool *pool);
void hp_poison_chunk(const struct hp_mapping *mapping);
void hp_unpoison_chunk(const struct hp_mapping *mapping);
void hp_poison_block(const struct hugepin_mpool *pool, void *memory, size_t length);
void hp_unpoison_block(const struct hugepin_mpool *pool, void *memory, size_t size);
/* How many of a block's first bytes are not poisoned. */
size_t hp_unpoisoned_size(const void *memory, size_t length);
