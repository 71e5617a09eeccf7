/*
 * Gets one mapped and pinned chunk. With each kind of page, best first, it tries the
 * length that it would like, and then halves that down to the length that it needs.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "mpool/pool.h"

#define FIRST_CHUNK_SIZE ((size_t)2 << 20)

enum { BLOCKS_PER_CHUNK = 8 };

struct search {
	struct hugepin_mpool *pool;
	const struct hp_order *order;
	size_t ceiling; /* a longer chunk would pass max_bytes, or could not be pinned */
	size_t wish;
	int err;
	bool is_hopeless; /* smaller pages would fail in the same way */
	char *reason;
};

/* Chunks grow with the pool, so that they are few and the newest wastes little. */
static size_t wished_length(const struct hugepin_mpool *pool,
			    const struct hp_order *order)
{
	uint64_t mapped = pool->stats.mapped_bytes, locked = pool->sources.max_locked;
	uint64_t fair_room = pool->fair_bytes - MIN(mapped, pool->fair_bytes);
	uint64_t wish = MAX(mapped / 4, FIRST_CHUNK_SIZE);

	/* The end of a chunk is wasted on large blocks, unless it holds several. */
	if (mapped)
		wish = MAX(wish, BLOCKS_PER_CHUNK * MIN(order->length, HP_CHUNK_SIZE));
	wish = MIN(wish, HP_CHUNK_SIZE);

	/* Past its fair size the pool grows by less, but never by tiny chunks. */
	wish = MIN(wish, MAX(fair_room, MAX(mapped / 64, FIRST_CHUNK_SIZE)));
	/* Leave locked memory for the caches' other regions. */
	if (!LIST_EMPTY(&pool->pinners) && mapped < locked)
		wish = MIN(wish, (locked - mapped) / 2);
	wish = MIN(wish, hp_pinners_max_length(pool));
	if (order->is_exact || wish < order->length)
		return order->length;
	/* More blocks of the same length should fill it. */
	return (size_t)(wish - wish % order->length);
}

static bool is_wasteful(const struct search *search, const struct hp_source *source)
{
	size_t need = search->order->length;
	size_t length = hp_round_up(need, source->page_size);

	return source->page_size != search->pool->sources.chosen_page_size &&
	       source->page_size > HP_CHUNK_SIZE &&
	       length - need > (search->pool->stats.mapped_bytes + need) / 8;
}

static void explain_placement(struct search *search, int err)
{
	if (err == -ENOMEM)
		snprintf(search->reason, HP_REASON_SIZE,
			 "node %d has too little free memory",
			 search->pool->sources.placement.node);
	else
		snprintf(search->reason, HP_REASON_SIZE,
			 "cannot place pages with mbind(): %s", strerrordesc_np(-err));
}

static void note_pin_failure(struct search *search, size_t length, int err)
{
	snprintf(search->reason, HP_REASON_SIZE, "%s", hugepin_last_error());
	search->is_hopeless =
		err != -ENOMEM && err != -EAGAIN && err != -ENOSPC && err != -E2BIG;
	search->err = search->is_hopeless ? err : -ENOMEM;
	/* A page that is too long for the backend says nothing about smaller pages. */
	if (err != -E2BIG)
		search->ceiling = length - 1;
}

static struct hp_chunk *try_length(struct search *search, const struct hp_source *source,
				   size_t length)
{
	struct hugepin_mpool *pool = search->pool;
	struct hp_mapping mapping;
	struct hp_chunk *chunk;
	int placed, err;

	err = hp_map(&pool->sources, source, length, search->order->alignment, &mapping,
		     &placed);
	if (err) {
		hp_sources_explain(&pool->sources, source, length, err, search->reason);
		return NULL;
	}
	chunk = hp_chunk_new(&mapping);
	if (!chunk) {
		hp_unmap(&mapping);
		snprintf(search->reason, HP_REASON_SIZE,
			 "no memory for a chunk's tables");
		return NULL;
	}
	if (placed)
		explain_placement(search, placed);
	if (placed && search->order->is_strict) {
		search->err = placed;
		search->is_hopeless = placed != -ENOMEM;
		goto delete_chunk;
	}
	err = hp_chunk_pin(pool, chunk);
	if (err) {
		note_pin_failure(search, length, err);
		goto delete_chunk;
	}
	chunk->is_fallback = source->is_fallback || placed;
	return chunk;

delete_chunk:
	hp_chunk_delete(chunk);
	return NULL;
}

static struct hp_chunk *try_source(struct search *search, const struct hp_source *source)
{
	size_t page_size = source->page_size;
	size_t least = hp_round_up(search->order->length, page_size);
	size_t length = MIN(hp_round_up(search->wish, page_size),
			    hp_round_down(search->ceiling, page_size));

	if (length < least && !*search->reason)
		snprintf(search->reason, HP_REASON_SIZE,
			 "max_bytes is %zu, and leaves %zu", search->pool->attr.max_bytes,
			 search->ceiling);
	while (length >= least && !search->is_hopeless) {
		struct hp_chunk *chunk = try_length(search, source, length);

		if (chunk || length == least)
			return chunk;
		length = MAX(hp_round_down(length / 2, page_size), least);
	}
	return NULL;
}

static void explain_no_source(const struct search *search)
{
	size_t page_size = search->pool->sources.chosen_page_size;

	if (page_size)
		snprintf(search->reason, HP_REASON_SIZE,
			 "the kernel has no hugepages of %zu KiB", page_size >> 10);
	else
		snprintf(search->reason, HP_REASON_SIZE,
			 "the kernel has no hugepage size that suits so few bytes");
}

int hp_chunk_acquire(struct hugepin_mpool *pool, const struct hp_order *order,
		     struct hp_chunk **chunk, char reason[HP_REASON_SIZE])
{
	size_t max_bytes = pool->attr.max_bytes ? pool->attr.max_bytes : SIZE_MAX;
	struct search search = { .pool = pool,
				 .order = order,
				 .ceiling = max_bytes - (size_t)pool->stats.mapped_bytes,
				 .wish = wished_length(pool, order),
				 .err = -ENOMEM,
				 .reason = reason };

	*reason = '\0';
	if (order->length > search.ceiling) {
		snprintf(reason, HP_REASON_SIZE, "max_bytes is %zu", max_bytes);
		return -ENOMEM;
	}
	for (size_t i = 0; i < pool->sources.count && !search.is_hopeless; i++) {
		const struct hp_source *source = &pool->sources.list[i];
		bool fell = *reason;

		if (source->is_fallback && !*reason)
			explain_no_source(&search);
		if ((source->is_fallback && order->is_strict) ||
		    is_wasteful(&search, source))
			continue;
		*chunk = try_source(&search, source);
		if (!*chunk)
			continue;
		if (fell || (*chunk)->is_fallback)
			hp_notice(
				"a chunk of %zu bytes fell back, and got %s of %zu KiB: %s",
				(*chunk)->mapping.length,
				hugepin_backing_name((*chunk)->mapping.backing),
				(*chunk)->mapping.page_size >> 10, reason);
		return 0;
	}
	return search.err;
}
