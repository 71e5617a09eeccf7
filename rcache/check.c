/* Checks a cache's invariants. Each function returns the broken one, or NULL. */
#include "rcache/arguments.h"

static bool is_red(const struct hp_pin *pin)
{
	return pin && RB_COLOR(pin, node) == RB_RED;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
static const char *check_shape(const struct hp_pin *pin, const struct hp_pin *parent,
			       unsigned *black_height)
{
	unsigned left = 0, right = 0;
	const char *fault;

	if (!pin)
		return NULL;
	if (RB_PARENT(pin, node) != parent)
		return "a node does not point at its parent";
	if (is_red(pin) && (!parent || is_red(parent)))
		return "a red node is the root, or has a red parent";
	fault = check_shape(RB_LEFT(pin, node), pin, &left);
	if (!fault)
		fault = check_shape(RB_RIGHT(pin, node), pin, &right);
	if (!fault && left != right)
		fault = "two paths differ in their black nodes";
	*black_height = left + !is_red(pin);
	return fault;
}

/* Of the regions in the tree that have @address, the last. */
static const struct hp_pin *last_at(const struct hp_layer *layer, uintptr_t address)
{
	struct hp_range byte = { address, address };
	struct hp_pin *last = NULL;

	for (struct hp_pin *pin = hp_tree_first_overlap(layer, byte); pin;
	     pin = hp_tree_next_overlap(pin, byte))
		last = pin;
	return last;
}

/* Checks the index at @address, which is in or just after @pin. */
static const char *check_index(struct hugepin_rcache *cache, const struct hp_pin *pin,
			       uintptr_t address)
{
	uint32_t number =
		hp_index_find(cache->entries, cache->roots[pin->layer], address);
	const struct hp_pin *named = number ? &cache->pins[number] : NULL;
	const struct hp_pin *right = last_at(&cache->by_layer[pin->layer], address);
	struct hp_range byte = { address, address };

	if ((!number && cache->index.lossy) || (uint64_t)address >> HP_INDEX_ADDRESS_BITS)
		return NULL;
	if (!right && hp_range_contains(pin->pages, byte))
		right = pin;
	else if (!right && named && named->loose && hp_range_contains(named->pages, byte))
		right = named;
	return named == right ? NULL : "the index disagrees with the tree";
}

static const char *check_region(struct hugepin_rcache *cache, const struct hp_pin *pin,
				unsigned layer)
{
	uintptr_t gates = pin->status == HP_PARKED ? HP_STATE_REPORT : 0;
	const char *fault;

	if (hp_pin_region(cache, pin)->state % HP_STATE_USE != gates + layer)
		return "a region in the tree has the wrong state";
	fault = check_index(cache, pin, pin->pages.first);
	if (!fault)
		fault = check_index(cache, pin, pin->pages.last);
	return fault ? fault : check_index(cache, pin, pin->pages.last + 1);
}

static const char *check_layer(struct hugepin_rcache *cache, unsigned number,
			       size_t *count)
{
	const struct hp_layer *layer = &cache->by_layer[number];
	struct hp_pin *pin = hp_tree_first_overlap(layer, HP_EVERYWHERE);
	bool in_use = pin || layer->loose_count;
	const struct hp_pin *before = NULL;
	size_t loose = 0;
	unsigned black_height;
	const char *fault = check_shape(RB_ROOT(&layer->tree), NULL, &black_height);

	if (in_use != (cache->layers >> number & 1) ||
	    in_use != (cache->serving[0] >> number & 1))
		return "the set of layers is wrong";
	for (; pin && !fault;
	     before = pin, pin = hp_tree_next_overlap(pin, HP_EVERYWHERE)) {
		++*count;
		if (pin->loose || (before && (before->pages.first >= pin->pages.first ||
					      before->pages.last >= pin->pages.last)))
			return "regions are out of order, or one contains another";
		fault = check_region(cache, pin, number);
	}
	for (pin = LIST_FIRST(&layer->loose); pin && !fault; pin = LIST_NEXT(pin, link)) {
		loose++;
		if (!pin->loose || hp_tree_first_overlap(layer, pin->pages))
			return "a loose region overlaps one in the tree";
		fault = check_region(cache, pin, number);
	}
	*count += loose;
	return fault || loose == layer->loose_count ?
		       fault :
		       "the count of loose regions is wrong";
}

static const char *check_queue(const struct hugepin_rcache *cache)
{
	const struct hp_queued *heap =
		(const struct hp_queued *)cache->arrays[HP_HEAP].base;
	size_t count = cache->heap_size;
	const struct hp_pin *pin;
	uint64_t time = 0;

	for (size_t i = 0; i < cache->heap_size; i++) {
		pin = &cache->pins[heap[i].number];
		if (pin->status != HP_QUEUED || !pin->in_heap ||
		    pin->heap_position != i ||
		    (i && heap[(i - 1) / 2].time > heap[i].time))
			return "the LRU heap has a stray entry, or is out of order";
	}
	TAILQ_FOREACH(pin, &cache->newcomers, newcomer) {
		if (pin->status != HP_QUEUED || pin->in_heap || pin->queued_at < time)
			return "the LRU list has a stray entry, or is out of order";
		time = pin->queued_at;
		count++;
	}
	return count == cache->queued ? NULL : "the count of queued regions is wrong";
}

static const char *check_counts(const struct hugepin_rcache *cache, size_t in_trees)
{
	size_t regions[HP_UNPINNING + 1] = { 0 }, bytes = 0, chunk_bytes = 0;

	for (size_t number = 1; number < cache->records; number++) {
		const struct hp_pin *pin = &cache->pins[number];

		regions[pin->status]++;
		bytes += pin->status == HP_FREE ? 0 : hp_range_length(pin->pages);
		chunk_bytes += pin->status == HP_CHUNK ? hp_range_length(pin->pages) : 0;
	}
	if (regions[HP_QUEUED] + regions[HP_PARKED] + regions[HP_CHUNK] != in_trees ||
	    regions[HP_QUEUED] != cache->queued || regions[HP_CLOSING])
		return "a region is missing from a tree or the LRU queue";
	if (bytes != cache->pinned.bytes || chunk_bytes != cache->chunks.bytes)
		return "the count of bytes is wrong";
	if (cache->records - 1 - regions[HP_FREE] != cache->pinned.regions ||
	    regions[HP_CHUNK] != cache->chunks.regions)
		return "the count of regions is wrong";
	if (bytes > cache->limit.bytes || cache->pinned.regions > cache->limit.regions)
		return "a limit is exceeded";
	return NULL;
}

int hugepin_rcache_check(struct hugepin_rcache *cache)
{
	int err = hp_check_cache(cache);
	size_t in_trees = 0;
	const char *fault;

	if (err)
		return err;
	hp_cache_lock(cache);
	fault = check_queue(cache);
	for (unsigned layer = 0; !fault && layer < HP_LAYERS; layer++)
		fault = check_layer(cache, layer, &in_trees);
	if (!fault)
		fault = check_counts(cache, in_trees);
	hp_cache_unlock(cache);
	return fault ? hp_fail(-EUCLEAN, "the cache is inconsistent: %s", fault) : 0;
}
