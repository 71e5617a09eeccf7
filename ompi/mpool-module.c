/*
 * Open MPI's mpool interface over one hugepin_mpool for each page size asked for. Pools
 * last as long as the process, because Open MPI frees after it has closed the component.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "ompi/mpool.h"

/* One chunk serves every transfer, so it has every right. */
#define CHUNK_ACCESS                                                \
	(HUGEPIN_ACCESS_LOCAL_WRITE | HUGEPIN_ACCESS_REMOTE_WRITE | \
	 HUGEPIN_ACCESS_REMOTE_READ | HUGEPIN_ACCESS_REMOTE_ATOMIC)

/* Where a block came from: an enum hugepin_backing, or this. */
enum { FROM_MALLOC = HUGEPIN_BACKING_BASE + 1 };

struct module {
	mca_mpool_base_module_t super;
	struct hugepin_mpool *pool;
	size_t page_size;
	atomic_size_t blocks[FROM_MALLOC + 1]; /* counted only for print_stats */
	struct module *next;
};

struct cache_entry {
	struct hugepin_rcache *cache;
	struct cache_entry *next;
};

/* Guards both lists. Every pool has been offered every cache. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module *modules;
static struct cache_entry *caches;

static struct module *module_of(mca_mpool_base_module_t *mpool)
{
	return (struct module *)mpool;
}

static void count_block(struct module *module, const void *memory)
{
	struct hugepin_mpool_info info = { .size = sizeof(info) };
	bool pooled = hugepin_mpool_query(module->pool, memory, &info) == 0;

	module->blocks[pooled ? (int)info.backing : FROM_MALLOC]++;
}

/* At a limit it turns to malloc: a transport that gets no buffer waits for ever. */
static void *allocate(mca_mpool_base_module_t *mpool, size_t size, size_t alignment,
		      uint32_t flags)
{
	struct module *module = module_of(mpool);
	void *memory;

	(void)flags;
	if (alignment < sizeof(void *))
		alignment = sizeof(void *);
	if (hugepin_mpool_alloc(module->pool, size ? size : 1, alignment, &memory) < 0 &&
	    posix_memalign(&memory, alignment, size) != 0)
		return NULL;
	if (hp_mpool_settings.print_stats)
		count_block(module, memory);
	return memory;
}

static void *reallocate(mca_mpool_base_module_t *mpool, void *memory, size_t size)
{
	struct hugepin_mpool *pool = module_of(mpool)->pool;

	if (!memory)
		return allocate(mpool, size, 0, 0);
	if (!hugepin_mpool_contains(pool, memory))
		return realloc(memory, size);
	return hugepin_mpool_realloc(pool, size ? size : 1, 0, &memory) < 0 ? NULL :
									      memory;
}

static void release(mca_mpool_base_module_t *mpool, void *memory)
{
	struct hugepin_mpool *pool = module_of(mpool)->pool;

	if (hugepin_mpool_contains(pool, memory))
		hugepin_mpool_free(pool, memory);
	else
		free(memory);
}

/* If this fails, @cache treats the pool's memory like any other, which is only slower. */
static void pin_in(struct module *module, struct hugepin_rcache *cache)
{
	if (hugepin_mpool_add_cache(module->pool, cache, CHUNK_ACCESS) < 0)
		hp_print("mpool", "the pool is not pinned: %s", hugepin_last_error());
}

static struct module *add_module(size_t page_size)
{
	static char name[] = HP_COMPONENT_NAME;
	struct module *module = calloc(1, sizeof(*module));
	struct hugepin_mpool_attr attr = {
		.size = sizeof(attr),
		.page_size = page_size,
		.max_bytes = hp_mpool_settings.max_bytes,
	};

	if (!module || hugepin_mpool_create(&attr, &module->pool) < 0) {
		free(module);
		return NULL;
	}
	module->super = (mca_mpool_base_module_t){
		.mpool_component = &mca_mpool_hugepin_component.super,
		.mpool_alloc = allocate,
		.mpool_realloc = reallocate,
		.mpool_free = release,
		.flags = MCA_MPOOL_FLAGS_MPI_ALLOC_MEM,
		.mpool_name = name,
	};
	module->page_size = page_size;
	for (struct cache_entry *entry = caches; entry; entry = entry->next)
		pin_in(module, entry->cache);
	module->next = modules;
	modules = module;
	return module;
}

mca_mpool_base_module_t *hp_pools_get(size_t page_size)
{
	struct module *module;

	pthread_mutex_lock(&lock);
	module = modules;
	while (module && module->page_size != page_size)
		module = module->next;
	if (!module)
		module = add_module(page_size);
	pthread_mutex_unlock(&lock);
	return module ? &module->super : NULL;
}

void hp_pools_add_cache(struct hugepin_rcache *cache)
{
	struct cache_entry *entry = malloc(sizeof(*entry));

	if (!entry)
		return;
	pthread_mutex_lock(&lock);
	*entry = (struct cache_entry){ cache, caches };
	caches = entry;
	for (struct module *module = modules; module; module = module->next)
		pin_in(module, cache);
	pthread_mutex_unlock(&lock);
}

void hp_pools_remove_cache(struct hugepin_rcache *cache)
{
	struct cache_entry **link = &caches, *entry;

	pthread_mutex_lock(&lock);
	while ((entry = *link) && entry->cache != cache)
		link = &entry->next;
	if (entry)
		*link = entry->next;
	/* A refusal shows again when the cache is destroyed, and is handled there. */
	for (struct module *module = modules; module; module = module->next)
		hugepin_mpool_remove_cache(module->pool, cache);
	pthread_mutex_unlock(&lock);
	free(entry);
}

size_t hp_pools_trim(void)
{
	size_t bytes = 0;

	pthread_mutex_lock(&lock);
	for (struct module *module = modules; module; module = module->next)
		bytes += hugepin_mpool_trim(module->pool);
	pthread_mutex_unlock(&lock);
	return bytes;
}

void hp_pools_print_stats(void)
{
	pthread_mutex_lock(&lock);
	for (struct module *module = modules; module; module = module->next) {
		atomic_size_t *blocks = module->blocks;

		hp_print("mpool",
			 "page_size=%zu blocks: hugetlb=%zu thp=%zu base=%zu malloc=%zu",
			 module->page_size,
			 blocks[HUGEPIN_BACKING_HUGETLBFS] +
				 blocks[HUGEPIN_BACKING_HUGETLB],
			 atomic_load(&blocks[HUGEPIN_BACKING_THP]),
			 atomic_load(&blocks[HUGEPIN_BACKING_BASE]),
			 atomic_load(&blocks[FROM_MALLOC]));
	}
	pthread_mutex_unlock(&lock);
}
