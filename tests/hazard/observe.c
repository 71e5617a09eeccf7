/* Looks at a cache and at the process, for the Check tests. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/hazard/observe.h"

enum hugepin_watch watch_mode(int round)
{
	if (round == 0)
		return HUGEPIN_WATCH_DEFAULT;
	if (!need_hooks.met())
		SKIP(need_hooks.lack);
	return HUGEPIN_WATCH_HOOKS;
}

struct hugepin_rcache *witnessed_cache(enum hugepin_watch watch)
{
	struct hugepin_backend backend = witness_open();
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .backend = &backend,
					    .watch = watch };
	struct hugepin_rcache *cache;

	ck_assert_msg(hugepin_rcache_create(&attr, &cache) == 0, "%s",
		      hugepin_last_error());
	return cache;
}

struct hugepin_rcache *default_cache(struct fake_backend *fake)
{
	return fake_cache(fake, (struct hugepin_rcache_attr){ 0 });
}

struct hugepin_region *hold(struct hugepin_rcache *cache, char *address, size_t length)
{
	struct hugepin_region *region;

	/* Not Check's assertion, which takes a lock and writes to a file even to pass. */
	if (hugepin_rcache_get(cache, address, length, WITNESS_ACCESS, &region) < 0)
		unmet(__FILE__, __LINE__, hugepin_last_error());
	return region;
}

static uint64_t count_hits(struct hugepin_rcache *cache)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	require(hugepin_rcache_get_stats(cache, &stats) == 0);
	return stats.hits;
}

bool is_hit(struct hugepin_rcache *cache, char *address, size_t length)
{
	uint64_t hits = count_hits(cache);

	hugepin_rcache_put(cache, hold(cache, address, length));
	return count_hits(cache) > hits;
}

void assert_fresh(struct hugepin_region *region, char *address, size_t length)
{
	uint64_t mark = mark_pages(address, length);

	require(witness_sees_mark(hugepin_region_handle(region), address, length, mark));
}

bool is_fresh_hit(struct hugepin_rcache *cache, char *address, size_t length)
{
	uint64_t hits = count_hits(cache);
	struct hugepin_region *region = hold(cache, address, length);

	/* The ways look at every page; these buffers are long, and replaced whole. */
	assert_fresh(region, address, length > 16 * page ? page : length);
	hugepin_rcache_put(cache, region);
	return count_hits(cache) > hits;
}

char *make_cached(struct hugepin_rcache *cache, char *address, size_t length)
{
	AWAIT(is_hit(cache, address, length) || is_hit(cache, address, length));
	return address;
}

static size_t count_matches(const char *pattern, bool (*counts)(const char *path))
{
	size_t count = 0;
	glob_t paths;

	require(glob(pattern, 0, NULL, &paths) == 0);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		count += !counts || counts(paths.gl_pathv[i]);
	globfree(&paths);
	return count;
}

void replace_pages(char *address, size_t length)
{
	require(syscall(SYS_munmap, address, length) == 0);
	map_private_at(address, length);
}

size_t count_threads(void)
{
	return count_matches("/proc/self/task/*", NULL);
}

size_t count_descriptors(void)
{
	return count_matches("/proc/self/fd/*", NULL);
}

static bool is_userfaultfd(const char *path)
{
	char target[64] = "";

	return readlink(path, target, sizeof(target) - 1) > 0 &&
	       strstr(target, "[userfaultfd]");
}

size_t count_userfaultfds(void)
{
	return count_matches("/proc/self/fd/*", is_userfaultfd);
}

size_t count_lines(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	size_t count = 0;
	char line[1024];

	require(file != NULL);
	while (fgets(line, sizeof(line), file))
		count += strstr(line, text) != NULL;
	fclose(file);
	return count;
}

size_t count_mappings(void)
{
	return count_lines("/proc/self/maps", "\n");
}
