#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rcache/rcache.h"
#include "tests/threads/stress.h"

enum { STACK_SIZE = 256 << 10, FEWEST_GETS = 20, YIELD_EVERY = 2048, SLEEP_EVERY = 8 };

struct worker {
	struct stress *stress;
	uint64_t seed;
	pthread_t thread;
};

/* A plain store, which ThreadSanitizer reports unless every holder's reads came before.
 */
static void mark_unpinned(struct fake_backend *fake, const struct fake_pin *pin)
{
	(void)fake;
	((struct fake_pin *)pin)->serial = 0;
}

static char *map_pages(const struct stress *stress, char *address, size_t pages)
{
	address = mmap(address, pages * stress->page_size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
	REQUIRE(address != MAP_FAILED);
	return address;
}

void stress_begin(struct stress *stress)
{
	stress->page_size = (size_t)getpagesize();
	stress->memory = map_pages(stress, NULL, stress->page_count);
	stress->last_stale = calloc(stress->page_count, sizeof(*stress->last_stale));
	REQUIRE(stress->last_stale);
	stress->fake.before_unpin = mark_unpinned;
	stress->cache_count += !stress->cache_count;
	for (size_t i = 0; i < stress->cache_count; i++)
		stress->caches[i] = fake_cache(&stress->fake, stress->attr);
}

void stress_end(struct stress *stress)
{
	size_t bytes = 0, regions = 0;

	for (size_t i = 0; i < stress->cache_count; i++) {
		struct hugepin_rcache_stats stats;

		REQUIRE(hugepin_rcache_check(stress->caches[i]) == 0);
		hugepin_rcache_flush(stress->caches[i]);
		stats = cache_stats(stress->caches[i]);
		/* The watch's thread may be in the middle of an unpin. */
		while (stats.pinned_regions &&
		       stress->attr.watch == HUGEPIN_WATCH_DEFAULT) {
			sched_yield();
			stats = cache_stats(stress->caches[i]);
		}
		bytes += stats.pinned_bytes;
		regions += stats.pinned_regions;
	}
	/* A region that missed its last put would have survived the flush. */
	ck_assert_uint_eq(regions, 0);
	ck_assert_uint_eq(bytes, 0);
	ck_assert_uint_eq(stress->fake.live_pins, 0);
	ck_assert_uint_eq(stress->fake.pin_calls, stress->fake.unpins);
	for (size_t i = 0; i < stress->cache_count; i++)
		REQUIRE(hugepin_rcache_destroy(stress->caches[i]) == 0);
	munmap(stress->memory, stress->page_count * stress->page_size);
	free(stress->last_stale);
}

char *stress_page(const struct stress *stress, size_t page)
{
	return stress->memory + page * stress->page_size;
}

struct held check_pin(struct hugepin_rcache *cache, struct hugepin_region *region,
		      const char *address, size_t length)
{
	const struct fake_pin *pin = hugepin_region_handle(region);

	REQUIRE(pin->serial && pin->access & ACCESS);
	REQUIRE(pin->address <= address &&
		address + length <= pin->address + pin->length);
	return (struct held){ cache, region, pin->serial };
}

struct held stress_get(struct stress *stress, struct hugepin_rcache *cache, size_t page,
		       size_t pages)
{
	size_t stale =
		atomic_load_explicit(&stress->last_stale[page], memory_order_acquire);
	size_t length = pages * stress->page_size - 2;
	char *address = stress_page(stress, page) + 1;
	struct hugepin_region *region;
	struct held held;

	REQUIRE(hugepin_rcache_get(cache, address, length, ACCESS, &region) == 0);
	held = check_pin(cache, region, address, length);
	REQUIRE(held.serial > stale);
	return held;
}

void checked_put(struct held held)
{
	const struct fake_pin *pin = hugepin_region_handle(held.region);

	REQUIRE(pin->serial == held.serial);
	hugepin_rcache_put(held.cache, held.region);
}

static void swap_mail(struct held *_Atomic *mailbox, struct held *mail)
{
	mail = atomic_exchange_explicit(mailbox, mail, memory_order_acq_rel);
	if (mail)
		checked_put(*mail);
	free(mail);
}

static void use_one(struct stress *stress, uint64_t random)
{
	size_t page = (random >> 16) % stress->page_count;
	/* Only pairs merge: a single region for everything would never be idle. */
	size_t pages = page % 2 == 0 && (random >> 8) % 16 == 0 ? 2 : 1;
	struct hugepin_rcache *cache =
		stress->caches[(random >> 40) % stress->cache_count];
	struct held held = stress_get(stress, cache, page, pages), *mail;

	if (!stress->pass_on) {
		checked_put(held);
		return;
	}
	mail = malloc(sizeof(*mail));
	REQUIRE(mail);
	*mail = held;
	swap_mail(&stress->mailboxes[(random >> 48) % MAILBOXES], mail);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct stress *stress = worker->stress;

	/* So that all of them are known to the cache at once. */
	use_one(stress, harness_random(&worker->seed));
	pthread_barrier_wait(&stress->started);
	for (size_t gets = 0;
	     gets < FEWEST_GETS ||
	     !atomic_load_explicit(&stress->stopping, memory_order_relaxed);
	     gets++) {
		use_one(stress, harness_random(&worker->seed));
		if (gets % YIELD_EVERY == YIELD_EVERY - 1)
			sched_yield();
	}
	return NULL;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
	pthread_attr_t attr;
	pthread_t thread;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	REQUIRE(pthread_create(&thread, &attr, run, argument) == 0);
	pthread_attr_destroy(&attr);
	return thread;
}

void join_thread(pthread_t thread)
{
	REQUIRE(pthread_join(thread, NULL) == 0);
}

void stress_run(struct stress *stress, size_t threads, disturb_fn *disturb, size_t rounds)
{
	struct worker *workers = calloc(threads, sizeof(*workers));
	uint64_t seed = harness_seed();

	REQUIRE(workers);
	/* Without a disturber, each thread does its fewest gets. */
	stress->stopping = !rounds;
	pthread_barrier_init(&stress->started, NULL, (unsigned)threads + 1);
	for (size_t i = 0; i < threads; i++) {
		workers[i] = (struct worker){ .stress = stress,
					      .seed = harness_random(&seed) };
		workers[i].thread = start_thread(work, &workers[i]);
	}
	pthread_barrier_wait(&stress->started);
	for (size_t round = 0; round < rounds; round++) {
		/* Waking up interrupts the others anywhere, even on one processor. */
		if (round % SLEEP_EVERY == 0)
			usleep(1);
		disturb(stress, harness_random(&seed));
	}
	stress->stopping = true;
	for (size_t i = 0; i < threads; i++)
		join_thread(workers[i].thread);
	for (size_t i = 0; i < MAILBOXES; i++)
		swap_mail(&stress->mailboxes[i], NULL);
	pthread_barrier_destroy(&stress->started);
	free(workers);
}

void evict_one(struct stress *stress, uint64_t random)
{
	int err = hugepin_rcache_evict(stress->caches[random % stress->cache_count]);

	REQUIRE(!err || err == -ENOENT);
}

void invalidate_page(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;
	char *address = stress_page(stress, page);

	if (random >> 32 & 1) {
		hugepin_notify_unmap(address, stress->page_size);
	} else {
		for (size_t i = 0; i < stress->cache_count; i++)
			hugepin_rcache_invalidate(stress->caches[i], address, 1);
	}
	stress->last_stale[page] = latest;
}

void remap_page(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;

	if (random >> 32 & 15)
		map_pages(stress, stress_page(stress, page), 1);
	else
		REQUIRE(!madvise(stress_page(stress, page), stress->page_size,
				 MADV_DONTNEED));
	stress->last_stale[page] = latest;
}

/* Makes the first page a pool's chunk, or tries to take that back. */
void churn_chunk(struct stress *stress, uint64_t random)
{
	int err = hp_rcache_remove_chunk(stress->caches[0], stress->memory);

	(void)random;
	if (err == -ENOENT)
		err = hp_rcache_add_chunk(stress->caches[0], stress->memory,
					  stress->page_size, stress->page_size, ACCESS);
	REQUIRE(!err || err == -EBUSY);
}

void churn_stable(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;
	char *address = stress_page(stress, page);

	if (hugepin_rcache_remove_stable(stress->caches[0], address) == 0)
		stress->last_stale[page] = latest;
	else
		REQUIRE(!hugepin_rcache_add_stable(stress->caches[0], address,
						   stress->page_size));
}

void disturb_somehow(struct stress *stress, uint64_t random)
{
	struct hugepin_rcache *cache =
		stress->caches[(random >> 8) % stress->cache_count];
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	switch (random % 16) {
	case 0:
		hugepin_rcache_flush(cache);
		break;
	case 1:
		REQUIRE(hugepin_rcache_check(cache) == 0);
		break;
	case 2:
		REQUIRE(hugepin_rcache_get_stats(cache, &stats) == 0);
		REQUIRE(stats.pins - stats.unpins <= stats.pinned_regions);
		break;
	default:
		(random >> 4 & 1 ? evict_one : invalidate_page)(stress, random >> 16);
	}
}
