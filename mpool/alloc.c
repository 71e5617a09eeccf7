/*
 * Allocating and freeing. A small block comes from and goes to the calling thread's bin,
 * with no lock and no atomic read-modify-write. Everything else takes the general path.
 */
#include <errno.h>
#include <string.h>

#include "mpool/pool.h"

/* Under a checker a block ends in a poisoned gap, unless that would cost a hugepage. */
enum { RED_ZONE = HP_GRAIN, NO_RED_ZONE_MULTIPLE = 2 << 20 };

static inline struct hp_thread *enter_quickly(struct hugepin_mpool *pool)
{
	struct hp_thread *thread = pool->process->quick[hp_thread_index];

	return hp_likely(thread && hp_enter_quickly(thread)) ? thread : NULL;
}

/* The class that serves a request, or HP_CLASSES. A multiple of @alignment is aligned. */
static inline unsigned class_of(const struct hugepin_mpool *pool, size_t size,
				size_t alignment)
{
	size_t mask = alignment - (alignment != 0);
	size_t last = (size - 1) | mask;

	if (last >= HP_SMALL_MAX || (alignment & mask) || mask >= HP_UNIT)
		return HP_CLASSES;
	return pool->classes[last / HP_GRAIN];
}

/* The class of the live small block at @offset, or HP_CLASSES and more. */
static inline unsigned class_at(const struct hp_chunk *chunk, size_t offset)
{
	if (hp_unlikely(offset % HP_GRAIN))
		return HP_CLASSES;
	return hp_tag_read(&chunk->tags[offset / HP_GRAIN]) - 1;
}

/* The newest block in the bin, or NULL if there is none or it is another thread's. */
static inline void *pop(struct hp_thread *thread, unsigned size_class)
{
	struct hp_bin *bin = &thread->bins[size_class];
	size_t count = bin->count;
	struct hp_block block;

	if (hp_unlikely(!count))
		return NULL;
	block = bin->blocks[count - 1];
	if (hp_unlikely(hp_tag_read(block.tag) != thread->mark))
		return NULL;
	bin->count = count - 1;
	hp_tag_write(block.tag, size_class + 1);
	return block.memory;
}

/* False if the bin is full. */
static inline bool push(struct hp_thread *thread, unsigned size_class,
			struct hp_chunk *chunk, size_t offset)
{
	hp_tag *tag = &chunk->tags[offset / HP_GRAIN];
	struct hp_bin *bin = &thread->bins[size_class];
	size_t count = bin->count;

	if (hp_unlikely(count == HP_BIN_DEPTH))
		return false;
	bin->blocks[count] = (struct hp_block){ chunk->mapping.base + offset, tag };
	bin->count = count + 1;
	hp_tag_write(tag, thread->mark);
	return true;
}

void *hp_pool_take(struct hugepin_mpool *pool, struct hp_thread *thread,
		   const struct hp_request *request)
{
	const struct hp_span *span;
	struct hp_bin *bin;
	void *memory;

	if (request->size_class == HP_CLASSES) {
		span = hp_heap_take(pool, thread, request);
		return span ? span->chunk->mapping.base + span->offset : NULL;
	}
	bin = &thread->bins[request->size_class];
	while (!(memory = pop(thread, request->size_class))) {
		if (bin->count)
			hp_bin_flush(pool, thread, request->size_class, bin->count);
		if (!hp_bin_refill(pool, thread, request))
			break;
	}
	return memory;
}

static int check_request(const struct hugepin_mpool *pool, size_t size, size_t alignment,
			 void **memory)
{
	int err = hp_pool_validate(pool);

	if (err)
		return err;
	if (!memory)
		return hp_fail(-EINVAL, "memory is NULL");
	if (!size)
		return hp_fail(-EINVAL, "size is 0");
	if (alignment & (alignment - 1))
		return hp_fail(-EINVAL, "alignment is %zu, which is no power of two",
			       alignment);
	if (size > PTRDIFF_MAX || alignment > PTRDIFF_MAX)
		return hp_fail(-ENOMEM,
			       "%zu bytes aligned to %zu do not fit the address space",
			       size, alignment);
	return 0;
}

static __attribute__((noinline)) int
alloc_generally(struct hugepin_mpool *pool, size_t size, size_t alignment, void **memory)
{
	int err = check_request(pool, size, alignment, memory);
	struct hp_request request = { .alignment = MAX(alignment, HP_UNIT) };
	struct hp_thread *thread;
	size_t padded = size;
	void *block;

	if (err)
		return err;
	if (pool->is_poisoned && size % NO_RED_ZONE_MULTIPLE)
		padded += RED_ZONE;
	request.size_class = class_of(pool, padded, alignment);
	request.length = request.size_class < HP_CLASSES ?
				 hp_slab_length(request.size_class) :
				 hp_round_up(padded, HP_UNIT);

	thread = hp_enter(pool);
	block = hp_pool_take(pool, thread, &request);
	hp_leave(pool, thread);
	if (hp_unlikely(!block)) {
		err = hp_pool_grow(pool, &request, &block);
		if (err)
			return err;
	}
	if (pool->is_poisoned)
		hp_unpoison_block(pool, block, size);
	*memory = block;
	return 0;
}

int hugepin_mpool_alloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			void **memory)
{
	unsigned size_class =
		hp_likely(pool && memory) ? class_of(pool, size, alignment) : HP_CLASSES;
	struct hp_thread *thread = size_class < HP_CLASSES ? enter_quickly(pool) : NULL;

	if (hp_likely(thread)) {
		void *block = pop(thread, size_class);

		hp_leave_quickly(thread);
		if (hp_likely(block)) {
			*memory = block;
			return 0;
		}
	}
	return alloc_generally(pool, size, alignment, memory);
}

static size_t block_length(struct hugepin_mpool *pool, const void *memory)
{
	struct hp_thread *thread = hp_enter(pool);
	struct hp_chunk *chunk = hp_chunks_find(pool, memory);
	size_t length = 0;

	if (chunk) {
		size_t offset = hp_chunk_offset(chunk, memory);
		unsigned size_class = class_at(chunk, offset);

		length = size_class < HP_CLASSES ? hp_class_size(size_class) :
						   hp_heap_block_length(chunk, offset);
	}
	hp_leave(pool, thread);
	return length;
}

static bool give(struct hugepin_mpool *pool, struct hp_thread *thread,
		 struct hp_chunk *chunk, size_t offset)
{
	unsigned size_class;

	/* The tag is read again after a flush, which is long enough for a second free. */
	while ((size_class = class_at(chunk, offset)) < HP_CLASSES) {
		if (push(thread, size_class, chunk, offset))
			return true;
		hp_bin_flush(pool, thread, size_class, HP_BIN_DEPTH / 2);
	}
	return hp_heap_give_block(pool, chunk, offset);
}

static __attribute__((noinline)) void free_generally(struct hugepin_mpool *pool,
						     void *memory)
{
	struct hp_thread *thread;
	struct hp_chunk *chunk;
	size_t length;
	bool freed;

	if (!memory || !pool->process->is_owner)
		return;
	length = pool->is_poisoned ? block_length(pool, memory) : 0;
	if (length)
		hp_poison_block(pool, memory, length);

	thread = hp_enter(pool);
	chunk = hp_chunks_find(pool, memory);
	freed = chunk && give(pool, thread, chunk, hp_chunk_offset(chunk, memory));
	hp_leave(pool, thread);

	if (hp_unlikely(!freed)) {
		pool->bad_frees++;
		hp_set_error(
			chunk ? "cannot free %p: it is free already, or inside a block" :
				"cannot free %p: it is not in this pool",
			memory);
	} else if (atomic_load_explicit(&pool->is_overfull, memory_order_relaxed)) {
		hp_pool_shrink(pool);
	}
}

void hugepin_mpool_free(struct hugepin_mpool *pool, void *memory)
{
	struct hp_thread *thread;

	if (hp_unlikely(!pool))
		return;
	thread = enter_quickly(pool);
	if (hp_likely(thread)) {
		struct hp_chunk *chunk = hp_chunks_guess(pool, memory);

		if (hp_likely(chunk)) {
			size_t offset = hp_chunk_offset(chunk, memory);
			unsigned size_class = class_at(chunk, offset);

			if (hp_likely(size_class < HP_CLASSES &&
				      push(thread, size_class, chunk, offset))) {
				hp_leave_quickly(thread);
				return;
			}
		}
		hp_leave_quickly(thread);
	}
	free_generally(pool, memory);
}

size_t hugepin_mpool_usable_size(struct hugepin_mpool *pool, const void *memory)
{
	size_t length = hp_pool_validate(pool) ? 0 : block_length(pool, memory);

	return length && pool->is_poisoned ? hp_unpoisoned_size(memory, length) : length;
}

int hugepin_mpool_zalloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			 void **memory)
{
	int err = hugepin_mpool_alloc(pool, size, alignment, memory);

	if (!err)
		memset(*memory, 0, size);
	return err;
}

int hugepin_mpool_alloc_region(struct hugepin_mpool *pool, size_t size, size_t alignment,
			       void **memory, struct hugepin_region **region)
{
	int err = check_request(pool, size, alignment, memory);
	void *block;

	if (err)
		return err;
	if (!pool->attr.rcache || !region)
		return hp_fail(-EINVAL,
			       region ? "the pool has no rcache" : "region is NULL");
	err = hugepin_mpool_alloc(pool, size, alignment, &block);
	if (err)
		return err;
	err = hugepin_rcache_get(pool->attr.rcache, block, size, pool->attr.access,
				 region);
	if (err)
		hugepin_mpool_free(pool, block);
	else
		*memory = block;
	return err;
}

int hugepin_mpool_realloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			  void **memory)
{
	int err = check_request(pool, size, alignment, memory);
	size_t old_size, roomy;
	void *block = NULL;
	bool could_stay;

	if (err)
		return err;
	if (!*memory)
		return hugepin_mpool_alloc(pool, size, alignment, memory);
	old_size = hugepin_mpool_usable_size(pool, *memory);
	if (!old_size)
		return hp_fail(-EINVAL, "%p is no live block of this pool", *memory);
	could_stay =
		size <= old_size && (!alignment || (uintptr_t)*memory % alignment == 0);
	/* A checker must see the new size exactly. */
	if (could_stay && size >= old_size / 2 && !pool->is_poisoned)
		return 0;

	/* Growing by at least half keeps a run of small steps linear. */
	roomy = size > old_size && !pool->is_poisoned ? old_size + old_size / 2 : 0;
	if (roomy <= size || hugepin_mpool_alloc(pool, roomy, alignment, &block) < 0)
		err = hugepin_mpool_alloc(pool, size, alignment, &block);
	if (!block)
		return could_stay ? 0 : err;
	memcpy(block, *memory, MIN(size, old_size));
	hugepin_mpool_free(pool, *memory);
	*memory = block;
	return 0;
}
