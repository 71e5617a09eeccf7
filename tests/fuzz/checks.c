/* What must hold between any two steps. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/fuzz/model.h"

/* Only an unpin that never comes should reach the end of these. */
enum { PATIENCE_ROUNDS = 100000, PAUSE_US = 200 };

void violated(const char *rule, const char *file, int line)
{
	fprintf(stderr, "%s:%d: step %" PRIu64 " breaks the rule: %s\nlast error: %s\n",
		file, line, model.step, rule, hugepin_last_error());
	fprintf(stderr,
		"watch mode %d, %u caches, addresses %#" PRIxPTR " to %#" PRIxPTR "\n",
		(int)model.watch, model.cache_count, model.space.first, model.space.last);
	abort();
}

struct hugepin_rcache_stats read_stats(unsigned cache)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	EXPECT(CALL(hugepin_rcache_get_stats(model.caches[cache].real, &stats)) == 0);
	return stats;
}

/* Returns a rule that is broken, if only until the watch's thread has done unpinning. */
static const char *compare_pins(unsigned index)
{
	const struct cache *cache = &model.caches[index];
	struct hugepin_rcache_stats stats = read_stats(index);
	struct amount pinned = sum_pins(index, ALL_PINS);

	if (stats.pinned_bytes != pinned.bytes || stats.pinned_regions != pinned.regions)
		return "the counts of bytes and regions are the backend's";
	if (stats.pins != cache->pins || stats.unpins != cache->unpins ||
	    stats.pin_failures != cache->refusals)
		return "the counts of calls are the backend's";
	FOR_PINS(pin) {
		if (pin->cache == index && pin->stale_since && !pin->holds &&
		    !cache->behind)
			return "an idle region that was invalidated is unpinned";
	}
	return NULL;
}

static void check_cache(unsigned index)
{
	unsigned rounds = model.watch == HUGEPIN_WATCH_DEFAULT ? PATIENCE_ROUNDS : 0;
	const char *rule;

	EXPECT(CALL(hugepin_rcache_check(model.caches[index].real)) == 0);
	while ((rule = compare_pins(index))) {
		if (!rounds--)
			violated(rule, __FILE__, __LINE__);
		CALL(usleep(PAUSE_US));
	}
}

/* Once for each pin, when it is first seen to be kept with nobody holding it. */
static void check_kept(const struct pin *pin)
{
	bool trusting = model.watch == HUGEPIN_WATCH_CALLER, all_stable = pin->cache == 0;

	FOR_PAGES(page, pin->pages)
		all_stable = all_stable && page->stable;
	EXPECT(all_stable || model.caches[pin->cache].caching);
	EXPECT(all_stable || trusting || !count_pages(pin->pages, SHARED));
}

static void check_rights(const struct pin *pin)
{
	FOR_PAGES(page, pin->pages)
		EXPECT(!(pin->access & REMOTE_RIGHTS & ~page->asked[pin->cache]));
}

void finish_step(void)
{
	for (unsigned cache = 0; cache < model.cache_count; cache++)
		check_cache(cache);
	FOR_PINS(pin) {
		if (pin->stale_since || !hp_range_overlaps(model.space, pin->pages))
			continue;
		if (!pin->rights_checked)
			check_rights(pin);
		if (!pin->keeping_checked && !pin->holds)
			check_kept(pin);
		pin->rights_checked = true;
		pin->keeping_checked |= !pin->holds;
	}
	pool_check();
	model.allocation_failed = model.pin_failed = model.meddled = false;
	model.unpinned = (struct amount){ 0 };
	model.step++;
}
