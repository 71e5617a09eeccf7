/*
 * The order of eviction. Regions join a list, which is thereby in order of time. Hits do
 * not touch it, so a region may have been used since; when it comes to the front, it
 * moves to a heap under its true time. The oldest region is at the front of one of the
 * two.
 */
#include "rcache/cache.h"

static struct hp_queued *heap_of(const struct hugepin_rcache *cache)
{
	return (struct hp_queued *)cache->arrays[HP_HEAP].base;
}

static void place(struct hugepin_rcache *cache, size_t position, struct hp_queued item)
{
	heap_of(cache)[position] = item;
	cache->pins[item.number].heap_position = position;
}

/* Fills the hole at @position, with @item going up or down to where it belongs. */
static void sift(struct hugepin_rcache *cache, size_t position, struct hp_queued item)
{
	const struct hp_queued *heap = heap_of(cache);
	size_t count = cache->heap_size;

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
	pin->queued_at = hp_clock_tick(cache);
	pin->in_heap = false;
	TAILQ_INSERT_TAIL(&cache->newcomers, pin, newcomer);
	cache->queued++;
}

void hp_lru_remove(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	cache->queued--;
	if (!pin->in_heap)
		TAILQ_REMOVE(&cache->newcomers, pin, newcomer);
	else if (pin->heap_position != --cache->heap_size)
		sift(cache, pin->heap_position, heap_of(cache)[cache->heap_size]);
}

static void requeue(struct hugepin_rcache *cache, struct hp_pin *pin, uint64_t time)
{
	if (!pin->in_heap) {
		TAILQ_REMOVE(&cache->newcomers, pin, newcomer);
		pin->in_heap = true;
		pin->heap_position = cache->heap_size++;
	}
	pin->queued_at = time;
	sift(cache, pin->heap_position,
	     (struct hp_queued){ time, hp_pin_number(cache, pin) });
}

/* The queue is not empty. */
struct hp_pin *hp_lru_oldest(struct hugepin_rcache *cache)
{
	/* Later uses count as now, so that other threads' hits cannot keep us here. */
	uint64_t now = hp_clock_tick(cache);

	for (;;) {
		struct hp_pin *pin = TAILQ_FIRST(&cache->newcomers);
		uint64_t used;

		if (!pin || (cache->heap_size && heap_of(cache)->time < pin->queued_at))
			pin = &cache->pins[heap_of(cache)->number];
		used = hp_last_use(cache, pin);
		used = MIN(used, now);
		if (used <= pin->queued_at)
			return pin;
		requeue(cache, pin, used);
	}
}
