/*
 * The order of eviction: a heap of regions by their time of use. Hits do not touch it, so
 * its times may be out of date; one is put right when it comes to the top.
 */
#include "rcache/cache.h"

static struct hp_queued *heap_of(const struct hugepin_rcache *cache)
{
	return (struct hp_queued *)cache->arrays[HP_QUEUE].base;
}

static void place(struct hugepin_rcache *cache, size_t position, struct hp_queued item)
{
	heap_of(cache)[position] = item;
	cache->pins[item.number].queue_position = (uint32_t)position;
}

/* Fills the hole at @position, with @item going up or down to where it belongs. */
static void sift(struct hugepin_rcache *cache, size_t position, struct hp_queued item)
{
	const struct hp_queued *heap = heap_of(cache);
	size_t count = cache->queued;

	for (; position && heap[(position - 1) / 2].time > item.time;
	     position = (position - 1) / 2)
		place(cache, position, heap[(position - 1) / 2]);
	for (size_t child; (child = 2 * position + 1) < count; position = child) {
		child += child + 1 < count && heap[child + 1].time < heap[child].time;
		if (heap[child].time >= item.time)
			break;
		place(cache, position, heap[child]);
	}
	place(cache, position, item);
}

/* As just used. */
void hp_lru_add(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	pin->status = HP_QUEUED;
	place(cache, cache->queued++,
	      (struct hp_queued){ hp_clock_tick(cache), hp_pin_number(cache, pin) });
}

void hp_lru_remove(struct hugepin_rcache *cache, const struct hp_pin *pin)
{
	if (pin->queue_position != --cache->queued)
		sift(cache, pin->queue_position, heap_of(cache)[cache->queued]);
}

struct hp_pin *hp_lru_oldest(struct hugepin_rcache *cache)
{
	/* Later uses count as now, so that other threads' hits cannot keep us here. */
	uint64_t now = hp_clock_tick(cache);

	while (cache->queued) {
		struct hp_queued top = heap_of(cache)[0];
		uint64_t used = hp_last_use(cache, &cache->pins[top.number]);

		used = MIN(used, now);
		if (used <= top.time)
			return &cache->pins[top.number];
		sift(cache, 0, (struct hp_queued){ used, top.number });
	}
	return NULL;
}
