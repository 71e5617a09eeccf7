/* Open MPI's registration cache over a struct hugepin_backend. Errors end the worker. */
#pragma once

#include "bench/bench.h"

struct grdma_cache;

/* Such as "Open MPI 4.1.4", or NULL in a build without it. */
const char *grdma_cache_version(void);

/* @backend is not copied. */
struct grdma_cache *grdma_cache_create(struct hugepin_backend *backend, bool one_thread);
void *grdma_cache_get(struct grdma_cache *cache, void *address, size_t length);
void grdma_cache_put(struct grdma_cache *cache, void *region);
