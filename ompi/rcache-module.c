/*
 * Open MPI's rcache interface over one hugepin_rcache. A registration is a region's
 * handle, and its rcache_context leads back to the region.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ompi/rcache.h"
#include "ompi/transport.h"

/* These change how a transport registers, or mark device memory, which no watch sees. */
#define UNSHARABLE_FLAGS (MCA_RCACHE_FLAGS_SO_MEM | HP_RCACHE_FLAGS_DEVICE)
#define UNCACHED_FLAGS (UNSHARABLE_FLAGS | MCA_RCACHE_FLAGS_CACHE_BYPASS)

#define COLD __attribute__((cold, noinline))

struct module {
	mca_rcache_base_module_t super;
	struct hp_counted_cache counted;
	const struct hp_mpool_component *pools; /* or NULL */
	enum hugepin_watch watch;
	struct hp_transport transport;
	char name[];
};

static struct module *module_of(mca_rcache_base_module_t *rcache)
{
	return (struct module *)rcache;
}

static mca_rcache_base_registration_t *registration_of(struct hugepin_region *region)
{
	mca_rcache_base_registration_t *registration = hugepin_region_handle(region);

	/* Every holder would store the same value, so hits leave the line shared. */
	if (OPAL_UNLIKELY(
		    !__atomic_load_n(&registration->rcache_context, __ATOMIC_RELAXED)))
		__atomic_store_n(&registration->rcache_context, region, __ATOMIC_RELAXED);
	return registration;
}

static bool evict(mca_rcache_base_module_t *rcache)
{
	int err = hugepin_rcache_evict(module_of(rcache)->counted.cache);

	hp_transport_catch_up();
	return err == 0;
}

/* The cache cannot evict a pool's chunks, not even empty ones. */
static bool trim_pools(struct module *module)
{
	return module->pools && module->pools->trim();
}

/* For its caller alone: it has no region, and counts against none of our limits. */
static int register_apart(struct module *module, char *address, size_t length,
			  uint32_t flags, int32_t access,
			  mca_rcache_base_registration_t **registration)
{
	size_t page_size = (size_t)getpagesize();
	size_t offset = (uintptr_t)address % page_size;
	struct iovec pages = { address - offset, (offset + length + page_size - 1) /
							 page_size * page_size };
	int err;

	do
		err = hp_transport_register(&module->transport, pages, flags, access,
					    registration);
	while (err == -ENOMEM && (evict(&module->super) || trim_pools(module)));
	return err;
}

static void warn_of_shortage(void)
{
	static atomic_flag warned = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&warned))
		hp_print(
			"rcache",
			"%s. Trying without the cache. If the job is slow or stalls, raise "
			"ulimit -l, rcache_hugepin_max_bytes or rcache_hugepin_max_regions.",
			hugepin_last_error());
}

static int status_of(int err)
{
	if (!err)
		return OPAL_SUCCESS;
	return err == -ENOMEM ? OPAL_ERR_OUT_OF_RESOURCE : OPAL_ERROR;
}

static COLD int register_uncached(struct module *module, void *address, size_t length,
				  uint32_t flags, int32_t access,
				  mca_rcache_base_registration_t **registration)
{
	struct hugepin_region *region;

	/* A bypass still takes a pool's chunk: a slice of a hugepage may not register. */
	if (!(flags & UNSHARABLE_FLAGS) &&
	    hugepin_rcache_lookup(module->counted.cache, address, length,
				  hp_swap_remote_rights((unsigned)access),
				  &region) == 0) {
		*registration = registration_of(region);
		return OPAL_SUCCESS;
	}
	return status_of(
		register_apart(module, address, length, flags, access, registration));
}

/*
 * Ranks whose sends hold all the room would wait for ever for each other's receives, so
 * our own limits give way. Only the transport may refuse.
 */
static COLD int register_in_shortage(struct module *module, void *address, size_t length,
				     int32_t access,
				     mca_rcache_base_registration_t **registration)
{
	struct hugepin_region *region;

	if (trim_pools(module) &&
	    hugepin_rcache_get(module->counted.cache, address, length,
			       hp_swap_remote_rights((unsigned)access), &region) == 0) {
		*registration = registration_of(region);
		return OPAL_SUCCESS;
	}
	warn_of_shortage();
	return status_of(
		register_apart(module, address, length, 0, access, registration));
}

/* Flags that this file does not name are ignored. */
static int register_memory(mca_rcache_base_module_t *rcache, void *address, size_t length,
			   uint32_t flags, int32_t access,
			   mca_rcache_base_registration_t **registration)
{
	struct module *module = module_of(rcache);
	unsigned rights = hp_swap_remote_rights((unsigned)access);
	struct hugepin_region *region;
	int err;

	*registration = NULL;
	if (OPAL_UNLIKELY(length == 0))
		length = 1;
	if (OPAL_UNLIKELY(flags & UNCACHED_FLAGS))
		return register_uncached(module, address, length, flags, access,
					 registration);

	err = hugepin_rcache_get(module->counted.cache, address, length, rights, &region);
	if (OPAL_UNLIKELY(err))
		return err == -ENOMEM ? register_in_shortage(module, address, length,
							     access, registration) :
					OPAL_ERROR;
	*registration = registration_of(region);
	return OPAL_SUCCESS;
}

static int deregister_memory(mca_rcache_base_module_t *rcache,
			     mca_rcache_base_registration_t *registration)
{
	struct hugepin_region *region =
		__atomic_load_n(&registration->rcache_context, __ATOMIC_RELAXED);

	if (OPAL_LIKELY(region))
		hugepin_rcache_put(module_of(rcache)->counted.cache, region);
	else
		hp_transport_deregister(registration);
	hp_transport_catch_up();
	return OPAL_SUCCESS;
}

/* To find nothing is a success. */
static int find(mca_rcache_base_module_t *rcache, void *address, size_t length,
		mca_rcache_base_registration_t **registration)
{
	struct hugepin_region *region;
	int err;

	err = hugepin_rcache_lookup(module_of(rcache)->counted.cache, address, length, 0,
				    &region);
	*registration = err ? NULL : registration_of(region);
	return !err || err == -ENOENT ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
}

/* Runs inside free() and munmap(), on any thread. Open MPI exits if it fails. */
static int invalidate_range(mca_rcache_base_module_t *rcache, void *address,
			    size_t length)
{
	(void)rcache;
	hugepin_notify_unmap(address, length);
	return OPAL_SUCCESS;
}

static void finalize(mca_rcache_base_module_t *rcache)
{
	struct module *module = module_of(rcache);
	struct hugepin_rcache *cache = module->counted.cache;
	int err;

	if (hp_rcache_settings.print_stats)
		hp_counters_print(cache, module->name, hp_watch_name(module->watch));
	hp_counters_remove(&module->counted);
	if (module->pools)
		module->pools->remove_cache(cache);
	hugepin_rcache_flush(cache);
	err = hugepin_rcache_destroy(cache);
	/* A window that was never freed has a registration, which leads back here. */
	if (hp_transport_close(&module->transport) && !err)
		free(module);
}

static enum hugepin_watch choose_watch(void)
{
	enum hugepin_watch watch = (enum hugepin_watch)hp_rcache_settings.watch;

	if (opal_leave_pinned == 0 && !opal_leave_pinned_pipeline)
		return HUGEPIN_WATCH_NONE;
	/* Still undecided, so Open MPI could not install its hooks. */
	if (opal_leave_pinned < 0 && watch == HUGEPIN_WATCH_CALLER)
		return HUGEPIN_WATCH_DEFAULT;
	return watch;
}

static const struct hp_mpool_component *find_pools(void)
{
	if (!mca_base_framework_is_open(&opal_mpool_base_framework))
		return NULL;
	return (struct hp_mpool_component *)mca_mpool_base_component_lookup(
		HP_COMPONENT_NAME);
}

/* One rank of each node says why its messages are about to be slow. */
static void warn_if_unwatched(struct module *module)
{
	int64_t err = hp_counters_read(module->counted.cache).watch_error;

	if (err && opal_process_info.my_local_rank <= 0)
		hp_print(
			"rcache",
			"userfaultfd cannot be used (%s), so only pool memory stays pinned. "
			"Allow it, or set rcache_hugepin_watch to caller or none.",
			strerror((int)-err));
}

mca_rcache_base_module_t *hp_rcache_module_create(mca_rcache_base_resources_t *resources)
{
	size_t name_size = strlen(resources->cache_name) + 1;
	struct module *module = calloc(1, sizeof(*module) + name_size);
	struct hugepin_backend backend;
	struct hugepin_rcache_attr attr = {
		.size = sizeof(attr),
		.backend = &backend,
		.watch = choose_watch(),
		.budget = hp_rcache_settings.budget,
	};

	if (!module)
		return NULL;
	memcpy(module->name, resources->cache_name, name_size);
	module->watch = attr.watch;
	module->super = (mca_rcache_base_module_t){
		.rcache_component = &mca_rcache_hugepin_component,
		.rcache_register = register_memory,
		.rcache_deregister = deregister_memory,
		.rcache_find = find,
		.rcache_invalidate_range = invalidate_range,
		.rcache_finalize = finalize,
		.rcache_evict = evict,
	};

	backend = hp_transport_open(&module->transport, &module->super, resources);
	if (hugepin_rcache_create(&attr, &module->counted.cache) < 0) {
		hp_print("rcache", "no cache for %s: %s", module->name,
			 hugepin_last_error());
		free(module);
		return NULL;
	}
	warn_if_unwatched(module);
	/* MPI_THREAD_SINGLE, and Open MPI's hooks report what its own threads unmap. */
	if (!opal_using_threads() && opal_leave_pinned > 0)
		hugepin_declare_helper_threads(HP_RUNTIME_THREADS);
	hp_counters_add(&module->counted);
	module->pools = find_pools();
	if (module->pools)
		module->pools->add_cache(module->counted.cache);
	return &module->super;
}
