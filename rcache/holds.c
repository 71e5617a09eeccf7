/* The threads' tables of holds, and the barrier that makes their sum meaningful. */
#include <string.h>
#include <sys/mman.h>

#include "common/barrier.h"
#include "rcache/cache.h"

void hp_holds_barrier(const struct hugepin_rcache *cache)
{
	if (!cache->reader_count ||
	    (cache->reader_count == 1 && cache->reader_indexes[0] == hp_thread_index))
		return;
	hp_barrier();
}

static void free_uses(struct hp_use *uses, size_t capacity)
{
	if (capacity > HP_FIRST_CAPACITY)
		munmap(uses, capacity * sizeof(*uses));
}

/* The first table is ready-made, so that a thread's first hit makes no system call. */
static struct hp_use *allocate_uses(const struct hugepin_rcache *cache, size_t capacity)
{
	struct hp_use *uses = (struct hp_use *)cache->arrays[HP_FIRST_USES].base;

	if (capacity == HP_FIRST_CAPACITY)
		return uses + (size_t)hp_thread_index * HP_FIRST_CAPACITY;
	uses = mmap(NULL, capacity * sizeof(*uses), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (uses == MAP_FAILED)
		return NULL;
	madvise(uses, capacity * sizeof(*uses), MADV_DONTFORK);
	hp_prefer_hugepages(uses, capacity / 2 * sizeof(*uses));
	return uses;
}

/* Gives the thread a table for every region. Without one, it goes by the lock. */
void hp_holds_prepare_thread(struct hugepin_rcache *cache)
{
	size_t records = atomic_load_explicit(&cache->records, memory_order_relaxed);
	size_t capacity = HP_FIRST_CAPACITY, old_capacity;
	struct hp_use *uses, *old_uses;
	struct hp_reader *reader;

	if (records < cache->readers[hp_thread_index].capacity || !cache->lock_free ||
	    !hp_thread_claim_index())
		return;
	reader = &cache->readers[hp_thread_index];
	while (capacity <= records)
		capacity *= 2;
	if (capacity <= reader->capacity)
		return;
	uses = allocate_uses(cache, capacity);
	if (!uses)
		return;
	old_uses = reader->uses;
	old_capacity = reader->capacity;
	if (old_capacity)
		memcpy(uses, old_uses, old_capacity * sizeof(*uses));

	hp_cache_lock(cache);
	if (!old_capacity)
		cache->reader_indexes[cache->reader_count++] = (uint16_t)hp_thread_index;
	reader->uses = uses;
	reader->capacity = capacity;
	hp_cache_unlock(cache);
	free_uses(old_uses, old_capacity);
}

void hp_holds_release_threads(struct hugepin_rcache *cache)
{
	for (size_t i = 0; i < cache->reader_count; i++) {
		const struct hp_reader *reader =
			&cache->readers[cache->reader_indexes[i]];

		free_uses(reader->uses, reader->capacity);
	}
}

/* Counts for the threads that have no table, or too short a one. */
static struct hp_use *locked_use(const struct hugepin_rcache *cache, uint32_t number)
{
	return (struct hp_use *)cache->arrays[HP_LOCKED_USES].base + number;
}

void hp_holds_add(struct hugepin_rcache *cache, const struct hp_pin *pin, int change)
{
	const struct hp_reader *reader = &cache->readers[hp_thread_index];
	uint32_t number = hp_pin_number(cache, pin);
	struct hp_use *use = number < reader->capacity ? &reader->uses[number] :
							 locked_use(cache, number);

	hp_use_add(use, change);
	if (change > 0)
		atomic_store_explicit(&use->time, hp_clock_tick(cache),
				      memory_order_relaxed);
}

/* Exact after hp_holds_barrier() if the region is closed; it may err towards held. */
bool hp_is_held(const struct hugepin_rcache *cache, const struct hp_pin *pin)
{
	uint32_t number = hp_pin_number(cache, pin);
	uint32_t holds = locked_use(cache, number)->holds;

	for (size_t i = 0; i < cache->reader_count; i++) {
		const struct hp_reader *reader =
			&cache->readers[cache->reader_indexes[i]];

		if (number < reader->capacity)
			holds += reader->uses[number].holds;
	}
	return holds != 0;
}

uint64_t hp_last_use(const struct hugepin_rcache *cache, const struct hp_pin *pin)
{
	uint32_t number = hp_pin_number(cache, pin);
	uint64_t latest = locked_use(cache, number)->time;

	for (size_t i = 0; i < cache->reader_count; i++) {
		const struct hp_reader *reader =
			&cache->readers[cache->reader_indexes[i]];
		uint64_t time = number < reader->capacity ? reader->uses[number].time : 0;

		latest = MAX(latest, time);
	}
	return latest;
}
