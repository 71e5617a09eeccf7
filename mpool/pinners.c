/* Keeps every chunk pinned in each of the pool's caches. */
#include <errno.h>
#include <stdlib.h>

#include "mpool/pool.h"
#include "rcache/rcache.h"

/* One pin. A chunk has several in a cache only if it is beyond the backend's longest. */
struct hp_piece {
	struct hugepin_rcache *cache;
	void *address;
	LIST_ENTRY(hp_piece) link;
};

/* A pin may begin and end anywhere in a transparent hugepage. */
static size_t pinned_page_size(const struct hp_mapping *mapping)
{
	return mapping->backing == HUGEPIN_BACKING_THP ? hp_base_page_size() :
							 mapping->page_size;
}

static int pin_in(struct hp_chunk *chunk, const struct hp_pinner *pinner)
{
	const struct hp_mapping *mapping = &chunk->mapping;
	size_t page_size = pinned_page_size(mapping);
	size_t longest = hp_round_down(hp_rcache_max_length(pinner->cache), page_size);
	size_t length;

	if (chunk->piece_length)
		longest = MIN(longest, chunk->piece_length);
	if (!longest)
		return hp_fail(-E2BIG, "the cache cannot pin a whole page of %zu KiB",
			       page_size >> 10);
	for (size_t offset = 0; offset < mapping->length; offset += length) {
		struct hp_piece *piece = malloc(sizeof(*piece));
		int err;

		if (!piece)
			return hp_fail(-ENOMEM, "no memory to record a pin");
		piece->cache = pinner->cache;
		piece->address = mapping->base + offset;
		length = MIN(longest, mapping->length - offset);
		err = hp_rcache_add_chunk(piece->cache, piece->address, length, page_size,
					  pinner->access | HUGEPIN_ACCESS_LOCAL_WRITE);
		if (err) {
			free(piece);
			return err;
		}
		LIST_INSERT_HEAD(&chunk->pieces, piece, link);
	}
	return 0;
}

int hp_chunk_pin(struct hugepin_mpool *pool, struct hp_chunk *chunk)
{
	size_t longest = hp_pinners_max_length(pool);
	const struct hp_pinner *pinner;

	if (longest < chunk->mapping.length)
		chunk->piece_length =
			hp_round_down(longest, pinned_page_size(&chunk->mapping));
	LIST_FOREACH(pinner, &pool->pinners, link) {
		int err = pin_in(chunk, pinner);

		if (err) {
			hp_chunk_unpin(chunk, NULL);
			return err;
		}
	}
	return 0;
}

int hp_chunk_unpin(struct hp_chunk *chunk, const struct hugepin_rcache *cache)
{
	struct hp_piece *piece, *next;
	int err = 0;

	for (piece = LIST_FIRST(&chunk->pieces); piece; piece = next) {
		next = LIST_NEXT(piece, link);
		if (cache && piece->cache != cache)
			continue;
		if (hp_rcache_remove_chunk(piece->cache, piece->address) == -EBUSY) {
			err = -EBUSY;
			continue;
		}
		LIST_REMOVE(piece, link);
		free(piece);
	}
	/* With fork support on, libibverbs has just undone this. */
	if (cache)
		hp_hide_from_children(&chunk->mapping);
	return err;
}

static bool is_held(const struct hp_chunk *chunk, const struct hugepin_rcache *cache)
{
	const struct hp_piece *piece;

	LIST_FOREACH(piece, &chunk->pieces, link) {
		if ((!cache || piece->cache == cache) &&
		    hp_rcache_chunk_is_held(piece->cache, piece->address))
			return true;
	}
	return false;
}

bool hp_pool_is_held(const struct hugepin_mpool *pool, const struct hugepin_rcache *cache)
{
	const struct hp_chunk *chunk;

	for (size_t i = 0; i < pool->chunk_count; i++) {
		if (is_held(pool->chunks[i], cache))
			return true;
	}
	LIST_FOREACH(chunk, &pool->retired, link) {
		if (is_held(chunk, cache))
			return true;
	}
	return false;
}

size_t hp_pinners_max_length(const struct hugepin_mpool *pool)
{
	const struct hp_pinner *pinner;
	size_t length = SIZE_MAX;

	LIST_FOREACH(pinner, &pool->pinners, link)
		length = MIN(length, hp_rcache_max_length(pinner->cache));
	return length;
}

static struct hp_pinner *find(const struct hugepin_mpool *pool,
			      const struct hugepin_rcache *cache)
{
	struct hp_pinner *pinner;

	LIST_FOREACH(pinner, &pool->pinners, link) {
		if (pinner->cache == cache)
			break;
	}
	return pinner;
}

/* -EBUSY if a get raced with the caller's check; the cache then stays with the pool. */
static int drop(struct hugepin_mpool *pool, struct hp_pinner *pinner)
{
	struct hp_chunk *chunk;
	bool busy = false;

	for (size_t i = 0; i < pool->chunk_count; i++)
		busy |= hp_chunk_unpin(pool->chunks[i], pinner->cache) < 0;
	LIST_FOREACH(chunk, &pool->retired, link)
		busy |= hp_chunk_unpin(chunk, pinner->cache) < 0;
	if (busy)
		return -EBUSY;
	LIST_REMOVE(pinner, link);
	hp_rcache_detach(pinner->cache);
	free(pinner);
	return 0;
}

int hp_pinner_add(struct hugepin_mpool *pool, struct hugepin_rcache *cache,
		  unsigned access)
{
	struct hp_pinner *pinner;
	int err;

	if (find(pool, cache))
		return hp_fail(-EEXIST, "the pool is pinned in that cache already");
	pinner = malloc(sizeof(*pinner));
	if (!pinner)
		return hp_fail(-ENOMEM, "no memory to record a cache");
	err = hp_rcache_attach(cache);
	if (err) {
		free(pinner);
		return err;
	}
	pinner->cache = cache;
	pinner->access = access;
	LIST_INSERT_HEAD(&pool->pinners, pinner, link);
	for (size_t i = 0; i < pool->chunk_count && !err; i++)
		err = pin_in(pool->chunks[i], pinner);
	if (err)
		drop(pool, pinner);
	return err;
}

void hp_pinners_free(struct hugepin_mpool *pool)
{
	struct hp_pinner *pinner, *next;

	for (pinner = LIST_FIRST(&pool->pinners); pinner; pinner = next) {
		next = LIST_NEXT(pinner, link);
		drop(pool, pinner);
	}
}

int hugepin_mpool_add_cache(struct hugepin_mpool *pool, struct hugepin_rcache *cache,
			    unsigned access)
{
	int err = hp_pool_validate_access(access);

	if (!err)
		err = hp_resize_lock(pool);
	if (err)
		return err;
	err = hp_pinner_add(pool, cache, access);
	hp_resize_unlock(pool);
	return err;
}

int hugepin_mpool_remove_cache(struct hugepin_mpool *pool, struct hugepin_rcache *cache)
{
	int err = hp_resize_lock(pool);
	struct hp_pinner *pinner;

	if (err)
		return err;
	pinner = find(pool, cache);
	if (!cache || cache == pool->attr.rcache)
		err = hp_fail(-EINVAL,
			      "cache is NULL, or the one that the pool was made with");
	else if (!pinner)
		err = hp_fail(-ENOENT, "the pool is not pinned in that cache");
	else if (hp_pool_is_held(pool, cache) || drop(pool, pinner) < 0)
		err = hp_fail(-EBUSY, "the cache has a held region on the pool's memory");
	hp_resize_unlock(pool);
	return err;
}
