/* UCX's cache as a subject. It is a module, to keep UCX out of the other trials. */
#include <stdlib.h>

#include "bench/ucx-cache.h"
#include "tests/hazard/hazard.h"

static struct ucx_cache cache;

static void open_cache(const struct hugepin_backend *backend, enum hugepin_watch watch)
{
	(void)watch;
	if (ucx_cache_init(&cache, &(struct ucx_cache_attr){ .backend = backend }) < 0)
		abort();
}

static void *get(char *address, size_t length, void **handle)
{
	struct ucx_region *region;

	if (ucx_cache_get(&cache, address, length, &region) < 0)
		return NULL;
	*handle = region->handle;
	return region;
}

static void put(void *region)
{
	ucx_cache_put(&cache, region);
}

const struct subject subject = { ucx_cache_version, open_cache, get, put };
