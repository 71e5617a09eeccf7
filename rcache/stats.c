/* A cache's counters: for the caller, and for the file that HUGEPIN_STATS names. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rcache/arguments.h"

#define VARIABLE "HUGEPIN_STATS"

static struct hugepin_rcache_stats collect(struct hugepin_rcache *cache)
{
	struct hugepin_rcache_stats stats;

	hp_cache_lock(cache);
	stats = cache->stats;
	stats.pinned_bytes = cache->pinned.bytes;
	stats.pinned_regions = cache->pinned.regions;
	for (size_t i = 0; i < cache->reader_count; i++)
		stats.hits += cache->readers[cache->reader_indexes[i]].hits;
	hp_cache_unlock(cache);
	return stats;
}

int hugepin_rcache_get_stats(struct hugepin_rcache *cache,
			     struct hugepin_rcache_stats *stats)
{
	struct hugepin_rcache_stats ours;
	int err = hp_check_cache(cache);

	if (err)
		return err;
	ours = collect(cache);
	return hp_struct_export("hugepin_rcache_stats", &ours, sizeof(ours), stats);
}

static int open_destination(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
}

int hp_stats_check_destination(void)
{
	const char *path = hp_env(VARIABLE);
	int fd, err;

	if (!path)
		return 0;
	fd = open_destination(path);
	err = errno;
	if (fd < 0)
		return hp_fail(-err, VARIABLE " names a file that cannot be written: %s",
			       strerror(err));
	close(fd);
	return 0;
}

#define FIELD(name) " " #name "=%" PRIu64

void hp_stats_report(struct hugepin_rcache *cache)
{
	const char *path = hp_env(VARIABLE);
	struct hugepin_rcache_stats s;
	int fd = path ? open_destination(path) : -1;

	if (fd < 0)
		return;
	s = collect(cache);
	/* clang-format off */
	dprintf(fd, "hugepin pid=%d" FIELD(hits) FIELD(misses) FIELD(pins) FIELD(unpins)
		FIELD(pin_failures) FIELD(merges) FIELD(evictions) FIELD(invalidations)
		FIELD(pinned_bytes) FIELD(pinned_regions) FIELD(uncached_unwatched)
		FIELD(uncached_shared) FIELD(uncached_refused) FIELD(uncached_changing)
		" watch_error=%" PRId64 "\n",
		getpid(), s.hits, s.misses, s.pins, s.unpins, s.pin_failures, s.merges,
		s.evictions, s.invalidations, s.pinned_bytes, s.pinned_regions,
		s.uncached_unwatched, s.uncached_shared, s.uncached_refused,
		s.uncached_changing, s.watch_error);
	/* clang-format on */
	close(fd);
}

static bool report(void *context, struct hugepin_rcache *cache)
{
	(void)context;
	hp_stats_report(cache);
	return false;
}

__attribute__((destructor)) static void report_at_exit(void)
{
	if (hp_env(VARIABLE))
		hp_registry_visit(report, NULL);
}
