/* The process's caches, for work that concerns them all. A child starts with none. */
#include <errno.h>

#include "rcache/cache.h"

/* A visitor drops @lock, and counts itself in the cache, which then stays in the list. */
struct registry {
	pthread_mutex_t lock;
	pthread_cond_t visit_ended;
	LIST_HEAD(, hugepin_rcache) caches;
};

static void *_Atomic registry_slot;

bool hp_registry_visit(hp_visit_fn *visit, void *context)
{
	struct registry *registry = registry_slot;
	struct hugepin_rcache *cache;
	bool done = false;

	if (!registry)
		return false;
	pthread_mutex_lock(&registry->lock);
	for (cache = LIST_FIRST(&registry->caches); cache && !done;
	     cache = LIST_NEXT(cache, link)) {
		if (cache->leaving)
			continue;
		cache->visitors++;
		pthread_mutex_unlock(&registry->lock);
		done = visit(context, cache);
		pthread_mutex_lock(&registry->lock);
		if (--cache->visitors == 0 && cache->leaving)
			pthread_cond_broadcast(&registry->visit_ended);
	}
	pthread_mutex_unlock(&registry->lock);
	return done;
}

int hp_registry_add(struct hugepin_rcache *cache)
{
	struct registry *registry = hp_process_state(&registry_slot, sizeof(*registry));

	if (!registry)
		return hp_fail(-ENOMEM, "no memory for the list of caches");
	pthread_mutex_lock(&registry->lock);
	LIST_INSERT_HEAD(&registry->caches, cache, link);
	pthread_mutex_unlock(&registry->lock);
	return 0;
}

void hp_registry_remove(struct hugepin_rcache *cache)
{
	struct registry *registry = registry_slot;

	pthread_mutex_lock(&registry->lock);
	cache->leaving = true;
	while (cache->visitors)
		pthread_cond_wait(&registry->visit_ended, &registry->lock);
	LIST_REMOVE(cache, link);
	pthread_mutex_unlock(&registry->lock);
}
