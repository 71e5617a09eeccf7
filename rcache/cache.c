/* A cache's life: creation, what happens to it behind the caller's back, and its end. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/barrier.h"
#include "rcache/cache.h"

enum { IDLE_SHARE_OF_MEMORY = 8, MOST_IDLE_REGIONS = 1 << 20 };

static bool unpin_what_was_freed(void *context, struct hugepin_rcache *cache)
{
	(void)context;
	if (cache->watched && !hp_cache_is_settled(cache)) {
		hp_cache_lock(cache);
		hp_catch_up(cache);
		hp_cache_unlock(cache);
	}
	return false;
}

static void reap(void)
{
	hp_registry_visit(unpin_what_was_freed, NULL);
}

/* A pin may hide whole pages from the child, and with them the buffer's neighbours. */
static bool flush_unless_fork_safe(void *context, struct hugepin_rcache *cache)
{
	(void)context;
	if (!(cache->backend.flags & HUGEPIN_BACKEND_FORK_SAFE))
		hugepin_rcache_flush(cache);
	return false;
}

static void before_fork(void)
{
	hp_registry_visit(flush_unless_fork_safe, NULL);
}

static void handle_forks(void)
{
	pthread_atfork(before_fork, NULL, NULL);
}

static void set_limits(struct hugepin_rcache *cache,
		       const struct hugepin_rcache_attr *attr)
{
	uint64_t share = (uint64_t)sysconf(_SC_PHYS_PAGES) * cache->page_size /
			 IDLE_SHARE_OF_MEMORY;

	cache->limit.bytes = attr->max_bytes ? attr->max_bytes : SIZE_MAX;
	cache->idle_limit.bytes =
		attr->max_bytes ? SIZE_MAX : (size_t)MIN(share, SIZE_MAX / 4);
	cache->idle_limit.regions = attr->max_regions ? SIZE_MAX : MOST_IDLE_REGIONS;
	cache->budget = attr->budget;
	hp_budget_join(cache->budget);
}

static int set_backend(struct hugepin_rcache *cache,
		       const struct hugepin_backend *backend)
{
	int err = 0;

	cache->backend = *backend;
	if (!backend->pin) {
		err = hugepin_backend_uring(NULL, 0, &cache->backend);
		cache->owns_backend = !err;
	}
	if (!cache->backend.max_length)
		cache->backend.max_length = SIZE_MAX;
	return err;
}

static int start_watching(struct hugepin_rcache *cache)
{
	int err;

	cache->signal = hp_watch_subscribe(&cache->cursor);
	if (!cache->signal)
		return hp_fail(-ENOMEM, "no memory for the log of unmapped ranges");
	/* Unsettled, so that the first get looks for whatever is outstanding. */
	cache->settled = cache->signal->activity - 1;
	if (cache->watch == HUGEPIN_WATCH_CALLER || cache->watch == HUGEPIN_WATCH_NONE)
		return 0;
	if (cache->watch == HUGEPIN_WATCH_HOOKS) {
		err = hp_watch_add_hooks();
		if (err)
			return err;
	}
	err = hp_watch_start(reap);
	cache->stats.watch_error = err;
	cache->watched = !err;
	cache->fenced = !err && cache->watch == HUGEPIN_WATCH_DEFAULT;
	if (err)
		hp_notice(
			"only pool and stable memory is cached: userfaultfd cannot be used: %s",
			strerror(-err));
	return 0;
}

static void release(struct hugepin_rcache *cache)
{
	if (cache->watched)
		hp_watch_stop();
	if (cache->owns_backend)
		hugepin_backend_release(&cache->backend);
	hp_budget_leave(cache->budget);
	hp_stable_forget_all(cache);
	hp_holds_release_threads(cache);
	hp_arena_destroy(cache);
}

static int create(const struct hugepin_rcache_attr *attr, struct hugepin_rcache **cache)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct hugepin_rcache_attr settings;
	struct hugepin_backend backend;
	struct hugepin_rcache *created;
	int err;

	if (!cache)
		return hp_fail(-EINVAL, "the pointer that receives the cache is NULL");
	err = hp_settings_read(attr, &settings, &backend);
	if (err)
		return err;
	created = hp_records_create(settings.max_regions);
	if (!created)
		return hp_fail(-ENOMEM, "no memory or address space for a cache");
	pthread_mutex_init(&created->lock, NULL);
	created->alive = true;
	created->watch = settings.watch;
	created->page_size = (size_t)getpagesize();
	/* Before the watch's threads exist, as it is slow in a threaded process. */
	created->lock_free = hp_barrier_enable();
	hp_thread_claim_index();
	set_limits(created, &settings);

	err = set_backend(created, &backend);
	if (!err)
		err = start_watching(created);
	if (!err)
		err = hp_registry_add(created);
	if (err) {
		release(created);
		return err;
	}
	pthread_once(&once, handle_forks);
	*cache = created;
	return 0;
}

int hugepin_rcache_create(const struct hugepin_rcache_attr *attr,
			  struct hugepin_rcache **cache)
{
	int cancel = hp_forbid_cancel();
	int err = create(attr, cache);

	hp_allow_cancel(cancel);
	return err;
}

static size_t count_held(struct hugepin_rcache *cache)
{
	size_t held = 0;

	hp_cache_lock(cache);
	for (size_t number = 1; number < cache->records; number++) {
		const struct hp_pin *pin = &cache->pins[number];

		held += pin->status != HP_FREE && hp_is_held(cache, pin);
	}
	hp_cache_unlock(cache);
	return held;
}

/* In the order of the records: taking the trees apart would cost several times more. */
static void unpin_all(struct hugepin_rcache *cache)
{
	hp_cache_lock(cache);
	/* An unpin that invalidates or evicts must find nothing. */
	cache->layers = 0;
	cache->queued = 0;
	for (size_t number = 1; number < cache->records; number++) {
		if (cache->pins[number].status != HP_FREE)
			hp_doom(cache, &cache->pins[number]);
	}
	hp_cache_unlock(cache);
}

static int destroy(struct hugepin_rcache *cache)
{
	size_t held;

	if (!cache)
		return hp_fail(-EINVAL, "the cache is NULL");
	if (!cache->alive) {
		hp_arena_destroy(cache);
		return 0;
	}
	if (cache->pools)
		return hp_fail(-EBUSY, "a pool still uses the cache");
	held = count_held(cache);
	if (held)
		return hp_fail(-EBUSY, "regions are still held: %zu", held);

	hp_registry_remove(cache);
	hp_stats_report(cache);
	unpin_all(cache);
	release(cache);
	return 0;
}

int hugepin_rcache_destroy(struct hugepin_rcache *cache)
{
	int cancel = hp_forbid_cancel();
	int err = destroy(cache);

	hp_allow_cancel(cancel);
	return err;
}
