/* A user's program, in C and C++ at once: the main job, from an installed library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hugepin.h>

enum { LENGTH = 100000 };

static void require(int condition, const char *what)
{
	if (condition)
		return;
	fprintf(stderr, "%s failed: %s\n", what, hugepin_last_error());
	exit(EXIT_FAILURE);
}

static int pin_nothing(void *context, void *address, size_t length, unsigned access,
		       void **handle)
{
	(void)context, (void)length, (void)access;
	*handle = address;
	return 0;
}

static void unpin_nothing(void *context, void *handle)
{
	(void)context, (void)handle;
}

/* An argument selects callbacks, for a library that has no io_uring. */
int main(int argc, char **argv)
{
	static struct hugepin_backend callbacks;
	static struct hugepin_rcache_attr cache_attr;
	static struct hugepin_rcache_stats stats;
	static struct hugepin_mpool_attr pool_attr;
	struct hugepin_region *region;
	struct hugepin_rcache *cache;
	struct hugepin_mpool *pool;
	void *buffers[2];

	(void)argv;
	callbacks.size = sizeof(callbacks);
	callbacks.pin = pin_nothing;
	callbacks.unpin = unpin_nothing;
	cache_attr.size = sizeof(cache_attr);
	cache_attr.backend = argc > 1 ? &callbacks : NULL;
	require(!hugepin_rcache_create(&cache_attr, &cache), "creating a cache");

	pool_attr.size = sizeof(pool_attr);
	pool_attr.rcache = cache;
	require(!hugepin_mpool_create(&pool_attr, &pool), "creating a pool");
	require(!hugepin_mpool_alloc(pool, LENGTH, 0, &buffers[0]), "allocating");
	buffers[1] = malloc(LENGTH);

	for (int i = 0; i < 4; i++) {
		require(!hugepin_rcache_get(cache, buffers[i % 2], LENGTH, 0, &region),
			"a get");
		memset(buffers[i % 2], i, LENGTH);
		hugepin_rcache_put(cache, region);
	}
	stats.size = sizeof(stats);
	require(!hugepin_rcache_get_stats(cache, &stats), "counting");
	require(stats.hits == (stats.watch_error ? 2 : 3), "caching");

	free(buffers[1]);
	require(!hugepin_mpool_destroy(pool), "destroying the pool");
	require(!hugepin_rcache_destroy(cache), "destroying the cache");
	return 0;
}
