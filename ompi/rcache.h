/* What the files of the rcache component share. */
#pragma once

#include "ompi/component.h"

/* The parameters, which are fixed while the component is open. */
struct hp_rcache_settings {
	int watch; /* an enum hugepin_watch */
	bool print_stats;
	struct hugepin_budget *budget; /* the process's limits, or NULL */
};

extern struct hp_rcache_settings hp_rcache_settings;
HP_EXPORT extern mca_rcache_base_component_t mca_rcache_hugepin_component;

/* rcache-module.c: a cache for one transport's device, or NULL after a message. */
mca_rcache_base_module_t *hp_rcache_module_create(mca_rcache_base_resources_t *resources);

/* rcache-counters.c: MPI_T variables, summed over the caches that were added. */
struct hp_counted_cache {
	struct hugepin_rcache *cache;
	struct hp_counted_cache *next;
};

void hp_counters_register(void);
void hp_counters_add(struct hp_counted_cache *counted);
void hp_counters_remove(struct hp_counted_cache *counted);
void hp_counters_print(struct hugepin_rcache *cache, const char *name, const char *watch);
struct hugepin_rcache_stats hp_counters_read(struct hugepin_rcache *cache);

/* rcache-component.c: the parameter's word for a mode. */
const char *hp_watch_name(enum hugepin_watch watch);
