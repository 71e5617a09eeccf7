/* A get under the lock: finds the region in the tree, or decides what to pin and keep. */
#include <errno.h>
#include <inttypes.h>

#include "rcache/cache.h"

/*
 * Merging pins again what is pinned already. Each miss earns the right to do so for a
 * quarter of its bytes, which keeps a sliding window linear. Unmerged regions overlap.
 */
enum { MERGE_SHARE = 4, MOST_MERGE_DEBT = 4 << 20 };

struct miss {
	struct hp_pin_request asked;
	struct hp_pin_request wider; /* takes in neighbours or their rights */
	struct hp_flight flight;
	enum hp_verdict verdict;
	bool stable;
};

/* Returns the pages to pin for @asked. */
static struct hp_range plan_merge(struct hugepin_rcache *cache, unsigned layer,
				  struct hp_range asked)
{
	const struct hp_pin *head = hp_tree_at(cache, layer, asked.first);
	const struct hp_pin *tail = hp_tree_at(cache, layer, asked.last);
	struct hp_range merged;
	size_t extra;

	/* A held neighbour would stay pinned beside the merged region. */
	merged.first = head && !hp_is_held(cache, head) ? head->pages.first : asked.first;
	merged.last = tail && !hp_is_held(cache, tail) ? tail->pages.last : asked.last;
	extra = hp_range_length(merged) - hp_range_length(asked);
	cache->merge_debt -= MIN(cache->merge_debt, hp_range_length(asked) / MERGE_SHARE);
	if (extra > MOST_MERGE_DEBT - cache->merge_debt)
		return asked;
	cache->merge_debt += extra;
	return merged;
}

/* The other layers in use for the same kind of memory. */
static uint32_t rival_layers(const struct hugepin_rcache *cache, unsigned layer)
{
	return cache->layers & ~(UINT32_C(1) << layer) &
	       (layer < HP_LAYER_VOLATILE ? HP_STABLE_LAYERS : HP_VOLATILE_LAYERS);
}

/* One pin serves all who asked for the very same pages. Returns its layer. */
static unsigned plan_upgrade(struct hugepin_rcache *cache, unsigned layer,
			     struct hp_range pages)
{
	for (uint32_t layers = rival_layers(cache, layer); layers;) {
		const struct hp_pin *pin =
			hp_tree_at(cache, hp_take_layer(&layers), pages.first);

		if (pin && hp_range_equals(pin->pages, pages))
			layer |= pin->layer;
	}
	return layer;
}

static enum hp_verdict judge(struct hugepin_rcache *cache, const struct miss *miss,
			     bool trusted)
{
	enum hp_verdict verdict;

	if (miss->stable || cache->watch == HUGEPIN_WATCH_CALLER)
		return HP_CACHEABLE;
	if (!cache->watched)
		return HP_NO_WATCH;
	hp_cache_unlock(cache);
	verdict = hp_watch_admit(miss->asked.pages);
	hp_cache_lock(cache);
	return verdict || trusted ? verdict : HP_CHANGING;
}

static int pin_wider(struct hugepin_rcache *cache, struct miss *miss, struct hp_pin **pin)
{
	bool merging = !hp_range_equals(miss->wider.pages, miss->asked.pages);

	if (miss->verdict || (!merging && miss->wider.layer == miss->asked.layer) ||
	    hp_pin(cache, &miss->wider, pin))
		return -ECANCELED;
	hp_catch_up(cache);
	if (!miss->flight.spoiled) {
		cache->stats.merges += merging;
		return 0;
	}
	/* The neighbours' pages may be new ones, for which nobody asked these rights. */
	hp_doom(cache, *pin);
	return -ECANCELED;
}

/* A backend that calls madvise(), as verbs does for fork(), cannot split a hugepage. */
static bool widen_to_hugepages(struct hugepin_rcache *cache, struct miss *miss)
{
	struct hp_range before = miss->asked.pages, *pages = &miss->asked.pages;
	size_t head, tail;

	hp_cache_unlock(cache);
	head = hp_watch_page_size(pages->first);
	tail = hp_watch_page_size(pages->last);
	hp_cache_lock(cache);
	pages->first = hp_round_down(pages->first, MAX(head, 1));
	pages->last |= MAX(tail, 1) - 1;
	return !hp_range_equals(before, *pages);
}

static int pin_best(struct hugepin_rcache *cache, struct miss *miss, struct hp_pin **pin)
{
	int err;

	if (pin_wider(cache, miss, pin) == 0)
		return 0;
	err = hp_pin(cache, &miss->asked, pin);
	if (err == -EINVAL && widen_to_hugepages(cache, miss))
		err = hp_pin(cache, &miss->asked, pin);
	hp_catch_up(cache);
	return err;
}

static void retire_if_within(struct hugepin_rcache *cache, struct hp_pin *pin,
			     void *pages)
{
	if (pin->status != HP_CHUNK &&
	    hp_range_contains(*(struct hp_range *)pages, pin->pages))
		hp_retire(cache, pin);
}

/* Retires the regions within @pin that have only some of its rights. */
static void displace_weaker(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	for (uint32_t layers = rival_layers(cache, pin->layer); layers;) {
		unsigned layer = hp_take_layer(&layers);

		if (!(layer & ~(unsigned)pin->layer))
			hp_tree_visit(cache, UINT32_C(1) << layer, pin->pages,
				      retire_if_within, &pin->pages);
	}
}

/* Returns false if another thread was quicker. */
static bool insert(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	struct hp_pin *other;

	while ((other = hp_tree_insert(cache, pin))) {
		if (other->status == HP_CHUNK ||
		    hp_range_contains(other->pages, pin->pages))
			return false;
		hp_retire(cache, other);
	}
	return true;
}

static void keep(struct hugepin_rcache *cache, struct miss *miss, struct hp_pin *pin)
{
	if (!miss->verdict && miss->flight.spoiled)
		miss->verdict = HP_CHANGING;
	hp_holds_add(cache, pin, 1);
	if (miss->verdict || !insert(cache, pin)) {
		hp_keep_until_put(cache, pin);
		return;
	}
	displace_weaker(cache, pin);
	hp_lru_add(cache, pin);
	hp_pin_set_gates(cache, pin, 0);
}

/* Counts the miss. Returns why it is not cached, if that is news. */
static const char *count_miss(struct hugepin_rcache *cache, enum hp_verdict verdict)
{
	struct hugepin_rcache_stats *stats = &cache->stats;

	stats->misses++;
	switch (verdict) {
	case HP_NO_WATCH:
		stats->uncached_unwatched++;
		return NULL;
	case HP_SHARED:
		stats->uncached_shared++;
		return "the memory is shared or file-backed, and not declared stable";
	case HP_REFUSED:
		stats->uncached_refused++;
		return "its mapping cannot be watched: another userfaultfd has it, or mappings are running out";
	case HP_DEFERRED:
		stats->uncached_refused++;
		return "finding its mapping among so many is slow before Linux 6.11, and is left to a later get";
	case HP_CHANGING:
		stats->uncached_changing++;
		return "pages were being unmapped or discarded just then";
	default:
		return NULL;
	}
}

/* Takes over the lock. */
static int pin_and_unlock(struct hugepin_rcache *cache, struct hp_range bytes,
			  unsigned access, bool trusted, struct hugepin_region **region)
{
	const struct hp_stable *stable = hp_stable_find(cache, bytes);
	struct hp_range pages =
		hp_range_pages(bytes, stable ? stable->page_size : cache->page_size);
	unsigned layer = hp_full_access(access) | (stable ? 0 : HP_LAYER_VOLATILE);
	struct hp_range wider = stable ? pages : plan_merge(cache, layer, pages);
	struct miss miss = {
		.asked = { .pages = pages, .layer = layer },
		.wider = { .pages = wider,
			   .layer = plan_upgrade(cache, layer, wider),
			   .optional = true },
		.flight.pages = wider,
		.stable = stable,
	};
	struct hp_pin *pin = NULL;
	const char *reason = NULL;
	int err = -EFAULT;

	LIST_INSERT_HEAD(&cache->flights, &miss.flight, link);
	miss.verdict = judge(cache, &miss, trusted);
	if (miss.verdict != HP_UNMAPPED)
		err = pin_best(cache, &miss, &pin);
	LIST_REMOVE(&miss.flight, link);
	if (!err) {
		keep(cache, &miss, pin);
		reason = count_miss(cache, miss.verdict);
		*region = hp_pin_region(cache, pin);
	}
	hp_cache_unlock(cache);

	if (reason)
		hp_notice("%zu bytes at %#" PRIxPTR " are not cached: %s",
			  hp_range_length(bytes), bytes.first, reason);
	if (miss.verdict == HP_UNMAPPED)
		return hp_fail(err,
			       "not all of the %zu bytes at %#" PRIxPTR " are mapped",
			       hp_range_length(bytes), bytes.first);
	return err ? hp_pin_explain(cache, &miss.asked, err) : 0;
}

int hp_get_locked(struct hugepin_rcache *cache, struct hp_range bytes, unsigned access,
		  bool trusted, bool may_pin, struct hugepin_region **region)
{
	struct hp_pin *pin;

	hp_cache_lock(cache);
	hp_catch_up(cache);
	pin = hp_tree_find(cache,
			   cache->serving[access] &
				   (trusted ? HP_ALL_LAYERS : HP_STABLE_LAYERS),
			   bytes);
	if (!pin && may_pin) {
		int cancel = hp_forbid_cancel();
		int err = pin_and_unlock(cache, bytes, access, trusted, region);

		hp_allow_cancel(cancel);
		return err;
	}
	if (pin) {
		hp_holds_add(cache, pin, 1);
		cache->stats.hits++;
		*region = hp_pin_region(cache, pin);
	}
	hp_cache_unlock(cache);
	return pin ? 0 : hp_fail(-ENOENT, "the buffer is not cached");
}
