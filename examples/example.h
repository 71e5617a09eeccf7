/* What keeps the examples short: they stop at the first error. */
#pragma once

#include <error.h>
#include <stdlib.h>

#include <hugepin.h>

/* For this library's calls, which can say more than an errno does. */
static inline void must_hugepin(int result)
{
	if (result < 0)
		error(EXIT_FAILURE, 0, "%s", hugepin_last_error());
}

/* For other calls that return -errno. Passes a good result on. */
static inline int must(int result, const char *what)
{
	if (result < 0)
		error(EXIT_FAILURE, -result, "%s", what);
	return result;
}

static inline unsigned char *must_malloc(size_t size)
{
	unsigned char *memory = malloc(size);

	if (!memory)
		abort();
	return memory;
}

static inline struct hugepin_rcache *
must_create_cache(const struct hugepin_backend *backend)
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = backend };
	struct hugepin_rcache *cache;

	must_hugepin(hugepin_rcache_create(&attr, &cache));
	return cache;
}

static inline struct hugepin_mpool *must_create_pool(struct hugepin_rcache *cache,
						     unsigned access)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr),
					   .rcache = cache,
					   .access = access };
	struct hugepin_mpool *pool;

	must_hugepin(hugepin_mpool_create(&attr, &pool));
	return pool;
}
