/*
 * UCX's registration cache over a struct hugepin_backend, so that both caches can be
 * given the same work. Compile with UCX_CFLAGS, and link bench/libucx-cache.la and
 * UCX_LIBS.
 *
 * Get and put are inline: the adapter adds no call to what is timed.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include <hugepin.h>
#include <ucs/memory/rcache.h>

struct ucx_cache_attr {
	const struct hugepin_backend *backend; /* copied */
	size_t max_regions; /* 0: no limit, which spares UCX its LRU list */
	bool one_thread; /* spares UCX a lock */
	bool no_hooks; /* like HUGEPIN_WATCH_CALLER: do not listen to libucm */
};

struct ucx_cache {
	ucs_rcache_t *rcache;
	struct hugepin_backend backend;
	size_t page_size;
};

struct ucx_region {
	ucs_rcache_region_t base;
	void *handle; /* what the backend's pin gave */
};

/* Such as "UCX 1.22.0". An older release is labelled as a fallback. */
static inline const char *ucx_cache_version(void)
{
	if (strverscmp(UCX_RELEASE, "1.22") < 0)
		return "UCX " UCX_RELEASE " (a fallback: 1.22 is faster)";
	return "UCX " UCX_RELEASE;
}

/* Returns 0 or -EIO. @cache must stay at its address until it is destroyed. */
int ucx_cache_init(struct ucx_cache *cache, const struct ucx_cache_attr *attr);
void ucx_cache_destroy(struct ucx_cache *cache);

/* Sends the event that libucm sends for munmap(), to every cache that has its hooks. */
void ucx_cache_notify_unmap(void *address, size_t length);

/* Pins for local write. Returns 0 or -EIO. */
static inline int ucx_cache_get(struct ucx_cache *cache, void *address, size_t length,
				struct ucx_region **region)
{
	ucs_rcache_region_t *base;

	if (ucs_rcache_get(cache->rcache, address, length,
#ifndef HAVE_UCS_RCACHE_PARAMS_T_ALIGNMENT
			   cache->page_size,
#endif
			   PROT_READ | PROT_WRITE, NULL, &base) != UCS_OK)
		return -EIO;

	*region = (struct ucx_region *)base;
	return 0;
}

static inline void ucx_cache_put(struct ucx_cache *cache, struct ucx_region *region)
{
	ucs_rcache_region_put(cache->rcache, &region->base);
}
