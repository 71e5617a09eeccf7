/* Checks the pool's lists and counters against the chunks themselves. */
#include <errno.h>

#include "mpool/pool.h"

struct tally {
	size_t bytes, free_spans, free_bytes, idle_bytes;
};

/* The bins are empty, so a slab's blocks are either live or free. */
static const char *check_slab(const struct hp_span *slab,
			      struct hugepin_mpool_stats *found)
{
	size_t live = 0;

	for (size_t offset = 0; offset < slab->length; offset += HP_GRAIN) {
		unsigned tag = hp_tag_read(
			&slab->chunk->tags[(slab->offset + offset) / HP_GRAIN]);
		size_t size;

		if (slab->chunk->spans[(slab->offset + offset) / HP_UNIT] != slab)
			return "a unit of a slab does not lead to it";
		if (!tag)
			continue;
		if (tag > HP_CLASSES || hp_slab_length(tag - 1) != slab->length)
			return "a tag is not of its slab's class";
		size = hp_class_size(tag - 1);
		if (offset % size || (slab->free_blocks >> offset / size & 1))
			return "a tag marks something that is not a live block";
		live++;
		found->live_bytes += size;
	}
	found->live_blocks += live;
	return live ? NULL : "an empty slab was kept";
}

static const char *check_chunk(const struct hp_chunk *chunk, struct tally *tally,
			       struct hugepin_mpool_stats *found)
{
	const struct hp_span *before = NULL;
	const char *broken = NULL;
	size_t offset = 0;

	for (const struct hp_span *span = chunk->spans[0]; span && !broken;
	     span = span->after) {
		if (span->offset != offset || span->before != before ||
		    chunk->spans[offset / HP_UNIT] != span)
			return "a chunk's spans do not follow each other";
		if (span->kind == HP_SPAN_SLAB) {
			broken = check_slab(span, found);
		} else if (span->kind == HP_SPAN_LARGE) {
			found->live_blocks++;
			found->live_bytes += span->length;
		} else if (before && before->kind == HP_SPAN_FREE) {
			broken = "two free neighbours were not joined";
		} else {
			tally->free_spans++;
			tally->free_bytes += span->length;
			tally->idle_bytes += hp_heap_is_idle(span) ? span->length : 0;
		}
		offset += span->length;
		before = span;
	}
	tally->bytes += offset;
	found->mapped_bytes += chunk->mapping.length;
	return broken;
}

static const char *check_heap(const struct hp_heap *heap, const struct tally *tally)
{
	const struct hp_span *span;
	size_t listed = 0;

	for (unsigned list = 0; list < HP_FREE_LISTS; list++) {
		if ((heap->occupied[list / 64] >> list % 64 & 1) ==
		    LIST_EMPTY(&heap->free[list]))
			return "a heap's bitmap disagrees with its lists";
		LIST_FOREACH(span, &heap->free[list], link) {
			if (span->kind != HP_SPAN_FREE ||
			    hp_heap_list_of(span->length) != list)
				return "a span is on the wrong list";
			listed++;
		}
	}
	if (listed != tally->free_spans || heap->free_bytes != tally->free_bytes ||
	    heap->idle_bytes != tally->idle_bytes)
		return "a heap's counts disagree with its chunks";
	return NULL;
}

static const char *check_pool(const struct hugepin_mpool *pool)
{
	struct hugepin_mpool_stats counted = hp_pool_count(pool), found = { 0 };
	struct tally tallies[HP_HEAPS] = { 0 };
	const struct hp_chunk *chunk;
	const char *broken = NULL;

	for (size_t i = 0; i < pool->chunk_count && !broken; i++) {
		chunk = pool->chunks[i];
		if (hp_chunks_search(pool, chunk->mapping.base) != chunk)
			return "the chunks are out of order";
		broken = check_chunk(chunk, &tallies[chunk->heap - pool->heaps], &found);
	}
	for (size_t i = 0; i < HP_HEAPS && !broken; i++) {
		if (tallies[i].bytes != pool->heap_bytes[i])
			return "spans do not cover a heap's chunks";
		broken = check_heap(&pool->heaps[i], &tallies[i]);
	}
	LIST_FOREACH(chunk, &pool->retired, link)
		found.mapped_bytes += chunk->mapping.length;
	if (!broken && (found.live_blocks != counted.live_blocks ||
			found.live_bytes != counted.live_bytes ||
			found.mapped_bytes != counted.mapped_bytes))
		return "the counters disagree with the chunks";
	return broken;
}

int hugepin_mpool_check(struct hugepin_mpool *pool)
{
	int err = hp_resize_lock(pool);
	const char *broken;

	if (err)
		return err;
	hp_stop(pool);
	hp_bins_drain(pool);
	broken = check_pool(pool);
	hp_resume(pool);
	hp_resize_unlock(pool);
	return broken ? hp_fail(-EUCLEAN, "%s", broken) : 0;
}
