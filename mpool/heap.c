/*
 * Cuts chunks into spans, and joins free neighbours at once. Free spans are listed by
 * length, eight lists to each doubling, with a bitmap of the lists that have any.
 */
#include <errno.h>
#include <stdlib.h>

#include "mpool/pool.h"

enum {
	STEP_BITS = 3,
	GLANCE = 2, /* spans tried in each list, unless the request is thorough */
	CROWDED_COLLISIONS = 64,
};

unsigned hp_heap_list_of(size_t length)
{
	size_t units = length / HP_UNIT;
	unsigned top = LONG_WIDTH - 1 - (unsigned)__builtin_clzl(units | 1 << STEP_BITS);
	unsigned shift = top - STEP_BITS;

	return MIN((shift << STEP_BITS) + (unsigned)(units >> shift), HP_FREE_LISTS - 1);
}

bool hp_heap_is_idle(const struct hp_span *span)
{
	return span->length == span->chunk->mapping.length &&
	       span->kind == HP_SPAN_FREE && !span->chunk->is_reserve;
}

static inline void list_free(struct hp_heap *heap, struct hp_span *span)
{
	unsigned list = hp_heap_list_of(span->length);

	span->kind = HP_SPAN_FREE;
	LIST_INSERT_HEAD(&heap->free[list], span, link);
	heap->occupied[list / 64] |= UINT64_C(1) << list % 64;
	heap->free_bytes += span->length;
	if (hp_heap_is_idle(span))
		heap->idle_bytes += span->length;
}

static inline void unlist_free(struct hp_heap *heap, struct hp_span *span)
{
	unsigned list = hp_heap_list_of(span->length);

	LIST_REMOVE(span, link);
	heap->occupied[list / 64] &=
		~((uint64_t)LIST_EMPTY(&heap->free[list]) << list % 64);
	heap->free_bytes -= span->length;
	if (hp_heap_is_idle(span))
		heap->idle_bytes -= span->length;
}

/* Taking a span can cut twice, and must not fail halfway. */
static bool stock_spares(struct hp_heap *heap)
{
	while (LIST_EMPTY(&heap->spares) || !LIST_NEXT(LIST_FIRST(&heap->spares), link)) {
		struct hp_span *span = malloc(sizeof(*span));

		if (!span)
			return false;
		LIST_INSERT_HEAD(&heap->spares, span, link);
	}
	return true;
}

void hp_heap_drop_spares(struct hp_heap *heap)
{
	struct hp_span *span, *next;

	for (span = LIST_FIRST(&heap->spares); span; span = next) {
		next = LIST_NEXT(span, link);
		free(span);
	}
	LIST_INIT(&heap->spares);
}

/* Shortens @span to @length, and returns the rest. */
static inline struct hp_span *cut(struct hp_heap *heap, struct hp_span *span,
				  size_t length)
{
	struct hp_span *rest = LIST_FIRST(&heap->spares);

	LIST_REMOVE(rest, link);
	rest->chunk = span->chunk;
	rest->offset = span->offset + length;
	rest->length = span->length - length;
	rest->before = span;
	rest->after = span->after;
	if (rest->after)
		rest->after->before = rest;
	span->after = rest;
	span->length = length;
	span->chunk->spans[rest->offset / HP_UNIT] = rest;
	return rest;
}

static inline void absorb_next(struct hp_heap *heap, struct hp_span *span)
{
	struct hp_span *next = span->after;

	span->length += next->length;
	span->after = next->after;
	if (span->after)
		span->after->before = span;
	span->chunk->spans[next->offset / HP_UNIT] = NULL;
	LIST_INSERT_HEAD(&heap->spares, next, link);
}

int hp_heap_add_chunk(struct hugepin_mpool *pool, unsigned home, struct hp_chunk *chunk)
{
	struct hp_heap *heap = &pool->heaps[home];
	struct hp_span *span = calloc(1, sizeof(*span));

	if (!span || !stock_spares(heap) || hp_chunks_insert(pool, chunk) < 0) {
		free(span);
		return -ENOMEM;
	}
	span->chunk = chunk;
	span->length = chunk->mapping.length;
	chunk->heap = heap;
	chunk->spans[0] = span;
	list_free(heap, span);
	pool->heap_bytes[home] += span->length;
	return 0;
}

void hp_heap_remove_chunk(struct hugepin_mpool *pool, struct hp_chunk *chunk)
{
	struct hp_span *span, *next;

	for (span = chunk->spans[0]; span; span = next) {
		next = span->after;
		if (span->kind == HP_SPAN_FREE)
			unlist_free(chunk->heap, span);
		free(span);
	}
	pool->heap_bytes[chunk->heap - pool->heaps] -= chunk->mapping.length;
}

static size_t align_offset(const struct hp_chunk *chunk, size_t offset, size_t alignment)
{
	return offset + (-((uintptr_t)chunk->mapping.base + offset) & (alignment - 1));
}

/* How much of @span to skip, so that a block is aligned and, if it can be, in one pin. */
static inline size_t padding(const struct hp_span *span, const struct hp_request *request)
{
	size_t start = align_offset(span->chunk, span->offset, request->alignment);
	size_t piece = span->chunk->piece_length;

	if (hp_unlikely(request->length <= piece) &&
	    start % piece + request->length > piece)
		start = align_offset(span->chunk, start - start % piece + piece,
				     request->alignment);
	return start - span->offset;
}

/* The first list from @list on that has a span, or HP_FREE_LISTS. */
static unsigned next_occupied(const struct hp_heap *heap, unsigned list)
{
	for (; list < HP_FREE_LISTS; list = (list | 63) + 1) {
		uint64_t bits = heap->occupied[list / 64] >> list % 64;

		if (bits)
			return list + (unsigned)__builtin_ctzll(bits);
	}
	return HP_FREE_LISTS;
}

static struct hp_span *find_free(const struct hp_heap *heap,
				 const struct hp_request *request, size_t patience)
{
	unsigned list = hp_heap_list_of(request->length);

	for (; (list = next_occupied(heap, list)) < HP_FREE_LISTS; list++) {
		struct hp_span *span = LIST_FIRST(&heap->free[list]);

		for (size_t i = 0; span && i < patience;
		     i++, span = LIST_NEXT(span, link)) {
			if (span->length >= request->length + padding(span, request))
				return span;
		}
	}
	return NULL;
}

/* Points the later units of a slab at @value. */
static void map_slab(const struct hp_span *slab, struct hp_span *value)
{
	for (size_t i = 1; i < slab->length / HP_UNIT; i++)
		slab->chunk->spans[slab->offset / HP_UNIT + i] = value;
}

static struct hp_span *take(struct hp_heap *heap, const struct hp_request *request,
			    size_t patience)
{
	struct hp_span *span = find_free(heap, request, patience);
	size_t skipped;

	if (!span || !stock_spares(heap))
		return NULL;
	unlist_free(heap, span);
	skipped = padding(span, request);
	if (skipped) {
		span = cut(heap, span, skipped);
		list_free(heap, span->before);
	}
	if (span->length > request->length)
		list_free(heap, cut(heap, span, request->length));

	if (request->size_class < HP_CLASSES) {
		span->kind = HP_SPAN_SLAB;
		map_slab(span, span);
	} else {
		span->kind = HP_SPAN_LARGE;
		heap->large_blocks++;
		heap->large_bytes += span->length;
	}
	return span;
}

bool hp_heap_is_crowded(const struct hugepin_mpool *pool, const struct hp_thread *thread)
{
	return pool->may_spread && thread->collisions >= CROWDED_COLLISIONS;
}

struct hp_span *hp_heap_take(struct hugepin_mpool *pool, struct hp_thread *thread,
			     const struct hp_request *request)
{
	struct hp_span *span = NULL;

	for (unsigned i = 0; i < HP_HEAPS && !span; i++) {
		unsigned index = (thread->home + i) % HP_HEAPS;
		struct hp_heap *heap = &pool->heaps[index];

		if (!pool->heap_bytes[index])
			continue;
		if (i && !request->is_thorough && hp_heap_is_crowded(pool, thread))
			break;
		if (hp_lock(&heap->lock) && i)
			thread->collisions++;
		span = take(heap, request, request->is_thorough ? SIZE_MAX : GLANCE);
		hp_unlock(&heap->lock);
	}
	return span;
}

static void give(struct hugepin_mpool *pool, struct hp_heap *heap, struct hp_span *span)
{
	if (span->after && span->after->kind == HP_SPAN_FREE) {
		unlist_free(heap, span->after);
		absorb_next(heap, span);
	}
	if (span->before && span->before->kind == HP_SPAN_FREE) {
		span = span->before;
		unlist_free(heap, span);
		absorb_next(heap, span);
	}
	list_free(heap, span);
	if (heap->idle_bytes > pool->idle_limit)
		atomic_store_explicit(&pool->is_overfull, true, memory_order_relaxed);
}

void hp_heap_give_slab(struct hugepin_mpool *pool, struct hp_span *slab)
{
	struct hp_heap *heap = slab->chunk->heap;

	hp_lock(&heap->lock);
	map_slab(slab, NULL);
	give(pool, heap, slab);
	hp_unlock(&heap->lock);
}

static struct hp_span *block_at(const struct hp_chunk *chunk, size_t offset)
{
	struct hp_span *span = chunk->spans[offset / HP_UNIT];

	return span && span->kind == HP_SPAN_LARGE && span->offset == offset ? span :
									       NULL;
}

size_t hp_heap_block_length(struct hp_chunk *chunk, size_t offset)
{
	const struct hp_span *span;
	size_t length;

	hp_lock(&chunk->heap->lock);
	span = block_at(chunk, offset);
	length = span ? span->length : 0;
	hp_unlock(&chunk->heap->lock);
	return length;
}

bool hp_heap_give_block(struct hugepin_mpool *pool, struct hp_chunk *chunk, size_t offset)
{
	struct hp_heap *heap = chunk->heap;
	struct hp_span *span;

	hp_lock(&heap->lock);
	span = block_at(chunk, offset);
	if (span) {
		heap->large_blocks--;
		heap->large_bytes -= span->length;
		give(pool, heap, span);
	}
	hp_unlock(&heap->lock);
	return span;
}
