/* A chunk's tables, and finding the chunk that holds an address. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "mpool/pool.h"

struct hp_chunk *hp_chunk_new(const struct hp_mapping *mapping)
{
	size_t spans_size = mapping->length / HP_UNIT * sizeof(struct hp_span *);
	size_t tags_size = mapping->length / HP_GRAIN * sizeof(hp_tag);
	struct hp_chunk *chunk;

	/* calloc() leaves a large table untouched, and large blocks use little of it. */
	chunk = calloc(1, sizeof(*chunk) + HP_LINE_PAIR + tags_size + spans_size);
	if (!chunk)
		return NULL;
	chunk->mapping = *mapping;
	chunk->tags = (hp_tag *)hp_round_up((uintptr_t)(chunk + 1), HP_LINE_PAIR);
	chunk->spans = (struct hp_span **)((uintptr_t)chunk->tags + tags_size);
	return chunk;
}

void hp_chunk_delete(struct hp_chunk *chunk)
{
	hp_unmap(&chunk->mapping);
	free(chunk);
}

static void replace_hints(struct hugepin_mpool *pool, const struct hp_mapping *mapping,
			  const struct hp_chunk *old, struct hp_chunk *new)
{
	uintptr_t first = (uintptr_t)mapping->base >> HP_HINT_SHIFT;
	uintptr_t last =
		((uintptr_t)mapping->base + mapping->length - 1) >> HP_HINT_SHIFT;

	for (uintptr_t i = first; i <= last && i - first < HP_HINTS; i++) {
		if (pool->hints[i % HP_HINTS] == old)
			pool->hints[i % HP_HINTS] = new;
	}
}

/* How many chunks start at or below @address. */
static size_t count_up_to(const struct hugepin_mpool *pool, const void *address)
{
	size_t low = 0, high = pool->chunk_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if ((uintptr_t)pool->chunks[middle]->mapping.base <= (uintptr_t)address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct hp_chunk *hp_chunks_search(const struct hugepin_mpool *pool, const void *address)
{
	size_t count = count_up_to(pool, address);
	struct hp_chunk *chunk = count ? pool->chunks[count - 1] : NULL;

	return chunk && hp_chunk_holds(chunk, address) ? chunk : NULL;
}

int hp_chunks_insert(struct hugepin_mpool *pool, struct hp_chunk *chunk)
{
	size_t position = count_up_to(pool, chunk->mapping.base);

	if (pool->chunk_count == pool->chunk_capacity) {
		size_t capacity = 2 * pool->chunk_capacity + 1;
		struct hp_chunk **chunks =
			reallocarray(pool->chunks, capacity, sizeof(struct hp_chunk *));

		if (!chunks)
			return -ENOMEM;
		pool->chunks = chunks;
		pool->chunk_capacity = capacity;
	}
	memmove(&pool->chunks[position + 1], &pool->chunks[position],
		(pool->chunk_count++ - position) * sizeof(struct hp_chunk *));
	pool->chunks[position] = chunk;
	replace_hints(pool, &chunk->mapping, NULL, chunk);
	return 0;
}

void hp_chunks_remove(struct hugepin_mpool *pool, size_t position)
{
	struct hp_chunk *chunk = pool->chunks[position];

	replace_hints(pool, &chunk->mapping, chunk, NULL);
	memmove(&pool->chunks[position], &pool->chunks[position + 1],
		(--pool->chunk_count - position) * sizeof(struct hp_chunk *));
}
