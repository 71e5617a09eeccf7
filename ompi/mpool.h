/* What the files of the mpool component share. */
#pragma once

#include "ompi/component.h"

/* The parameters, which are fixed while the component is open. */
struct hp_mpool_settings {
	size_t page_size, max_bytes;
	bool print_stats;
};

extern struct hp_mpool_settings hp_mpool_settings;
HP_EXPORT extern struct hp_mpool_component mca_mpool_hugepin_component;

/* The pool that prefers @page_size, made on first use. NULL: see hugepin_last_error(). */
mca_mpool_base_module_t *hp_pools_get(size_t page_size);

/* These act on every pool; a cache also pins the pools that are made later. */
void hp_pools_add_cache(struct hugepin_rcache *cache);
void hp_pools_remove_cache(struct hugepin_rcache *cache);
size_t hp_pools_trim(void);
void hp_pools_print_stats(void);
