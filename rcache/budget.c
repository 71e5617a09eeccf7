/*
 * The one owner of the byte and region counts. A region is charged before it is pinned
 * and refunded after it is unpinned, so the backend never sees a limit exceeded.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "rcache/cache.h"

/* @lock guards @pinned, and is taken inside a cache's. A child finds it all unused. */
struct usage {
	pthread_mutex_t lock;
	struct hp_amount pinned;
	atomic_size_t caches;
};

struct hugepin_budget {
	struct hp_amount limit;
	struct usage *usage;
};

int hugepin_budget_create(size_t max_bytes, size_t max_regions,
			  struct hugepin_budget **budget)
{
	struct hugepin_budget *created;
	void *_Atomic usage = NULL;

	if (!budget)
		return hp_fail(-EINVAL, "the pointer that receives the budget is NULL");
	created = malloc(sizeof(*created));
	if (!created || !hp_process_state(&usage, sizeof(struct usage))) {
		free(created);
		return hp_fail(-ENOMEM, "no memory for a budget");
	}
	created->limit.bytes = max_bytes ? max_bytes : SIZE_MAX;
	created->limit.regions = max_regions ? max_regions : SIZE_MAX;
	created->usage = usage;
	*budget = created;
	return 0;
}

int hugepin_budget_destroy(struct hugepin_budget *budget)
{
	if (!budget)
		return 0;
	if (budget->usage->caches)
		return hp_fail(-EBUSY, "a cache still uses the budget");
	munmap(budget->usage, sizeof(*budget->usage));
	free(budget);
	return 0;
}

void hp_budget_join(struct hugepin_budget *budget)
{
	if (budget)
		budget->usage->caches++;
}

void hp_budget_leave(struct hugepin_budget *budget)
{
	if (budget)
		budget->usage->caches--;
}

size_t hp_budget_max_length(const struct hugepin_rcache *cache)
{
	return MIN(cache->limit.bytes,
		   cache->budget ? cache->budget->limit.bytes : SIZE_MAX);
}

static size_t beyond(size_t limit, size_t used, size_t more)
{
	if (used > limit)
		return used - limit + MIN(more, SIZE_MAX - used);
	return more > limit - used ? more - (limit - used) : 0;
}

static inline struct hp_amount excess_over(struct hp_amount limit, struct hp_amount used,
					   size_t length)
{
	return (struct hp_amount){ beyond(limit.bytes, used.bytes, length),
				   beyond(limit.regions, used.regions, length ? 1 : 0) };
}

/* What should go, if it is idle, before @length more bytes are pinned. */
struct hp_amount hp_budget_idle_excess(const struct hugepin_rcache *cache, size_t length)
{
	struct hp_amount evictable = { cache->pinned.bytes - cache->chunks.bytes,
				       cache->pinned.regions - cache->chunks.regions };

	return excess_over(cache->idle_limit, evictable, length);
}

static void add(struct hp_amount *pinned, size_t length)
{
	pinned->bytes += length;
	pinned->regions++;
}

static inline bool charge(struct hp_amount limit, struct hp_amount *pinned, size_t length,
			  struct hp_amount *excess)
{
	*excess = excess_over(limit, *pinned, length);
	if (excess->bytes || excess->regions)
		return false;
	add(pinned, length);
	return true;
}

static void refund(struct hp_amount *pinned, size_t length)
{
	pinned->bytes -= length;
	pinned->regions--;
}

bool hp_budget_charge(struct hugepin_rcache *cache, size_t length,
		      struct hp_amount *excess, bool *shared)
{
	struct hugepin_budget *budget = cache->budget;

	*shared = false;
	if (!charge(cache->limit, &cache->pinned, length, excess))
		return false;
	if (!budget)
		return true;
	pthread_mutex_lock(&budget->usage->lock);
	*shared = !charge(budget->limit, &budget->usage->pinned, length, excess);
	pthread_mutex_unlock(&budget->usage->lock);
	if (*shared)
		refund(&cache->pinned, length);
	return !*shared;
}

void hp_budget_refund(struct hugepin_rcache *cache, size_t length)
{
	struct hugepin_budget *budget = cache->budget;

	refund(&cache->pinned, length);
	if (!budget)
		return;
	pthread_mutex_lock(&budget->usage->lock);
	refund(&budget->usage->pinned, length);
	pthread_mutex_unlock(&budget->usage->lock);
}

/* Says that a charged region has become a pool's chunk, or is one no longer. */
void hp_budget_mark_chunk(struct hugepin_rcache *cache, size_t length, bool is_chunk)
{
	if (is_chunk)
		add(&cache->chunks, length);
	else
		refund(&cache->chunks, length);
}
