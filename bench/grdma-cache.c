/* Loads grdma as a transport would, with mpi_leave_pinned on, but without MPI_Init(). */
#include "bench/grdma-cache.h"
#include "bench/worker.h"

#ifdef HAVE_OMPI

#include <opal_config.h>

#include <opal/mca/rcache/base/base.h>
#include <opal/runtime/opal.h>
#include <opal/runtime/opal_params.h>

struct grdma_cache {
	mca_rcache_base_module_t module;
};

struct grdma_region {
	mca_rcache_base_registration_t base;
	void *handle;
};

static int pin(void *context, void *address, size_t length,
	       mca_rcache_base_registration_t *region)
{
	const struct hugepin_backend *backend = context;
	int err = backend->pin(backend->context, address, length,
			       HUGEPIN_ACCESS_LOCAL_WRITE,
			       &((struct grdma_region *)region)->handle);

	return err < 0 ? OPAL_ERR_OUT_OF_RESOURCE : OPAL_SUCCESS;
}

static int unpin(void *context, mca_rcache_base_registration_t *region)
{
	const struct hugepin_backend *backend = context;

	backend->unpin(backend->context, ((struct grdma_region *)region)->handle);
	return OPAL_SUCCESS;
}

const char *grdma_cache_version(void)
{
	return "Open MPI " OPAL_IDENT_STRING;
}

struct grdma_cache *grdma_cache_create(struct hugepin_backend *backend, bool one_thread)
{
	mca_rcache_base_resources_t resources = {
		.cache_name = "peer",
		.reg_data = backend,
		.sizeof_reg = sizeof(struct grdma_region),
		.register_mem = pin,
		.deregister_mem = unpin,
	};
	mca_rcache_base_module_t *module;

	if (opal_init(NULL, NULL) != OPAL_SUCCESS)
		unavailable("Open MPI does not start");
	opal_set_using_threads(!one_thread);
	opal_leave_pinned = 1;
	if (mca_base_framework_open(&opal_rcache_base_framework, 0) != OPAL_SUCCESS)
		unavailable("Open MPI cannot load its caches");

	module = mca_rcache_base_module_create("grdma", NULL, &resources);
	if (!module)
		unavailable("Open MPI cannot create grdma");
	return (struct grdma_cache *)module;
}

void *grdma_cache_get(struct grdma_cache *cache, void *address, size_t length)
{
	mca_rcache_base_registration_t *region;

	if (cache->module.rcache_register(&cache->module, address, length, 0,
					  MCA_RCACHE_ACCESS_LOCAL_WRITE,
					  &region) != OPAL_SUCCESS)
		fail("grdma refused a buffer");
	return region;
}

void grdma_cache_put(struct grdma_cache *cache, void *region)
{
	cache->module.rcache_deregister(&cache->module, region);
}

#else

static _Noreturn void missing(void)
{
	unavailable("built without Open MPI");
}

const char *grdma_cache_version(void)
{
	return NULL;
}

struct grdma_cache *grdma_cache_create(struct hugepin_backend *backend, bool one_thread)
{
	(void)backend, (void)one_thread;
	missing();
}

void *grdma_cache_get(struct grdma_cache *cache, void *address, size_t length)
{
	(void)cache, (void)address, (void)length;
	missing();
}

void grdma_cache_put(struct grdma_cache *cache, void *region)
{
	(void)cache, (void)region;
	missing();
}

#endif
