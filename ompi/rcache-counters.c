/* Shows the caches' counters: to tools through MPI_T, and to users at finalize. */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "ompi/rcache.h"

struct variable {
	const char *name, *help;
	int class;
	size_t offset; /* of a uint64_t in struct hugepin_rcache_stats */
	uint64_t finalized; /* under the lock: the share of caches that are gone */
};

#define VARIABLE(field, pvar_class, text)                               \
	{                                                               \
		.name = #field, .help = (text),                         \
		.class = MCA_BASE_PVAR_CLASS_##pvar_class,              \
		.offset = offsetof(struct hugepin_rcache_stats, field), \
	}

static struct variable variables[] = {
	VARIABLE(hits, COUNTER, "Registrations that the cache served"),
	VARIABLE(misses, COUNTER, "Registrations that had to pin memory"),
	VARIABLE(evictions, COUNTER, "Idle registrations dropped to make room"),
	VARIABLE(invalidations, COUNTER,
		 "Registrations dropped as their pages went away"),
	VARIABLE(pinned_bytes, LEVEL, "Bytes that are pinned now"),
	{ 0 },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hp_counted_cache *caches;

struct hugepin_rcache_stats hp_counters_read(struct hugepin_rcache *cache)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	hugepin_rcache_get_stats(cache, &stats);
	return stats;
}

static uint64_t value_in(struct hugepin_rcache *cache, const struct variable *variable)
{
	struct hugepin_rcache_stats stats = hp_counters_read(cache);
	uint64_t value;

	memcpy(&value, (char *)&stats + variable->offset, sizeof(value));
	return value;
}

static int read_variable(const mca_base_pvar_t *pvar, void *value, void *object)
{
	const struct variable *variable = pvar->ctx;
	unsigned long long sum;

	(void)object;
	pthread_mutex_lock(&lock);
	sum = variable->finalized;
	for (struct hp_counted_cache *counted = caches; counted; counted = counted->next)
		sum += value_in(counted->cache, variable);
	pthread_mutex_unlock(&lock);

	memcpy(value, &sum, sizeof(sum));
	return OPAL_SUCCESS;
}

void hp_counters_register(void)
{
	for (struct variable *variable = variables; variable->name; variable++)
		mca_base_component_pvar_register(
			&mca_rcache_hugepin_component.rcache_version, variable->name,
			variable->help, OPAL_INFO_LVL_1, variable->class,
			MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
			MCA_BASE_VAR_BIND_NO_OBJECT,
			MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS,
			read_variable, NULL, NULL, variable);
}

void hp_counters_add(struct hp_counted_cache *counted)
{
	pthread_mutex_lock(&lock);
	counted->next = caches;
	caches = counted;
	pthread_mutex_unlock(&lock);
}

void hp_counters_remove(struct hp_counted_cache *counted)
{
	struct hp_counted_cache **link = &caches;

	pthread_mutex_lock(&lock);
	while (*link != counted)
		link = &(*link)->next;
	*link = counted->next;

	for (struct variable *variable = variables; variable->name; variable++) {
		if (variable->class == MCA_BASE_PVAR_CLASS_COUNTER)
			variable->finalized += value_in(counted->cache, variable);
	}
	pthread_mutex_unlock(&lock);
}

void hp_counters_print(struct hugepin_rcache *cache, const char *name, const char *watch)
{
	struct hugepin_rcache_stats stats = hp_counters_read(cache);

	hp_print("rcache",
		 "cache=%s watch=%s hits=%" PRIu64 " misses=%" PRIu64 " pins=%" PRIu64
		 " pin_failures=%" PRIu64 " evictions=%" PRIu64 " invalidations=%" PRIu64
		 " uncached=%" PRIu64 " pinned_bytes=%" PRIu64,
		 name, watch, stats.hits, stats.misses, stats.pins, stats.pin_failures,
		 stats.evictions, stats.invalidations,
		 stats.uncached_unwatched + stats.uncached_shared +
			 stats.uncached_refused + stats.uncached_changing,
		 stats.pinned_bytes);
}
