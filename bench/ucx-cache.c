/* Creates a ucs_rcache, and passes its registrations on to a struct hugepin_backend. */
#include <limits.h>
#include <stdint.h>
#include <unistd.h>

#include <ucm/api/ucm.h>

#include "bench/ucx-cache.h"

/* The default of UCX_RCACHE_MEM_PRIO. */
enum { EVENT_PRIORITY = 1000 };

static ucs_status_t pin(void *context, ucs_rcache_t *rcache, void *argument,
			ucs_rcache_region_t *region, uint16_t flags)
{
	const struct hugepin_backend *backend = context;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): UCX keeps addresses as integers */
	void *address = (void *)region->super.start;

	(void)rcache, (void)argument, (void)flags;
	if (backend->pin(backend->context, address,
			 region->super.end - region->super.start,
			 HUGEPIN_ACCESS_LOCAL_WRITE,
			 &((struct ucx_region *)region)->handle) < 0)
		return UCS_ERR_IO_ERROR;
	return UCS_OK;
}

static void unpin(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region)
{
	const struct hugepin_backend *backend = context;

	(void)rcache;
	backend->unpin(backend->context, ((struct ucx_region *)region)->handle);
}

#ifdef HAVE_UCS_RCACHE_OPS_T_MERGE
static void merge(void *context, ucs_rcache_t *rcache, void *argument,
		  ucs_rcache_region_t *region)
{
	(void)context, (void)rcache, (void)argument, (void)region;
}
#endif

static void describe(void *context, ucs_rcache_t *rcache, ucs_rcache_region_t *region,
		     char *text, size_t size)
{
	(void)context, (void)rcache, (void)region;
	if (size > 0)
		text[0] = '\0';
}

int ucx_cache_init(struct ucx_cache *cache, const struct ucx_cache_attr *attr)
{
	static const ucs_rcache_ops_t ops = {
		.mem_reg = pin,
		.mem_dereg = unpin,
#ifdef HAVE_UCS_RCACHE_OPS_T_MERGE
		.merge = merge,
#endif
		.dump_region = describe,
	};
	ucs_rcache_params_t params = {
		.region_struct_size = sizeof(struct ucx_region),
		.ucm_events = attr->no_hooks ? 0 : UCM_EVENT_VM_UNMAPPED,
		.ucm_event_priority = EVENT_PRIORITY,
		.ops = &ops,
		.context = &cache->backend,
		/* No UCS_RCACHE_FLAG_NO_PFN_CHECK: that also turns eviction off. */
		.max_regions = attr->max_regions ? attr->max_regions : ULONG_MAX,
		.max_size = SIZE_MAX,
		.max_unreleased = SIZE_MAX,
	};

	cache->backend = *attr->backend;
	cache->page_size = (size_t)sysconf(_SC_PAGESIZE);
#ifdef HAVE_UCS_RCACHE_PARAMS_T_ALIGNMENT
	params.alignment = params.max_alignment = cache->page_size;
#endif
#if HAVE_DECL_UCS_RCACHE_FLAG_NEED_LRU_LOCK
	if (!attr->one_thread)
		params.flags |= UCS_RCACHE_FLAG_NEED_LRU_LOCK;
#endif
	return ucs_rcache_create(&params, "peer", NULL, &cache->rcache) == UCS_OK ? 0 :
										    -EIO;
}

void ucx_cache_destroy(struct ucx_cache *cache)
{
	ucs_rcache_destroy(cache->rcache);
}

void ucx_cache_notify_unmap(void *address, size_t length)
{
	ucm_vm_munmap(address, length);
}
