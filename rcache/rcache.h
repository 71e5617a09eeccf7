/* What the cache shows the pool: chunks that are pinned once and never watched. */
#pragma once

#include <stdbool.h>

#include <hugepin.h>

/* While a pool is attached, hugepin_rcache_destroy() is -EBUSY. */
int hp_rcache_attach(struct hugepin_rcache *cache);
void hp_rcache_detach(struct hugepin_rcache *cache);

/* The longest chunk that @cache could ever pin, by its backend and its limits. */
size_t hp_rcache_max_length(const struct hugepin_rcache *cache);

/*
 * Pins a chunk, evicting idle regions if it must, and keeps it pinned. The range is whole
 * pages of @page_size. A get inside it that asks for more than @access pins those pages
 * again with its own rights. Errors are those of hugepin_rcache_get().
 */
int hp_rcache_add_chunk(struct hugepin_rcache *cache, void *address, size_t length,
			size_t page_size, unsigned access);

/* Unpins the chunk at @address. While a region on it is held: -EBUSY, and it stays. */
int hp_rcache_remove_chunk(struct hugepin_rcache *cache, void *address);

/* Whether a region on the chunk at @address is held just now. */
bool hp_rcache_chunk_is_held(struct hugepin_rcache *cache, void *address);
