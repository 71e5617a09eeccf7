/* The threads that get and put, and their checks. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/threads/stress.h"

enum { STACK_SIZE = 256 << 10, FEWEST_GETS = 20, YIELD_EVERY = 2048, SLEEP_EVERY = 8 };

struct worker {
	struct stress *stress;
	uint64_t seed;
	pthread_t thread;
};

/* A plain store: ThreadSanitizer reports it unless every holder's reads came before. */
static void mark_unpinned(struct fake_backend *fake, const struct fake_pin *pin)
{
	(void)fake;
	((struct fake_pin *)pin)->serial = 0;
}

char *stress_map(const struct stress *stress, char *address, size_t pages)
{
	address = mmap(address, pages * stress->page_size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
	REQUIRE(address != MAP_FAILED);
	return address;
}

void stress_begin(struct stress *stress)
{
	stress->seed = harness_seed();
	stress->page_size = (size_t)getpagesize();
	stress->memory = stress_map(stress, NULL, stress->page_count);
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

static struct held check_pin(struct hugepin_rcache *cache, struct hugepin_region *region,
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
		/* Relaxed, so as to order nothing that the library should. */
		atomic_store_explicit(&stress->advanced, true, memory_order_relaxed);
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

/*
 * Waking up interrupts the others anywhere, even on one processor. The wait for a get
 * keeps a busy machine from running all the disturbances against an untouched cache.
 */
static void sleep_until_a_get(struct stress *stress)
{
	atomic_store_explicit(&stress->advanced, false, memory_order_relaxed);
	do
		usleep(1);
	while (!atomic_load_explicit(&stress->advanced, memory_order_relaxed));
}

void stress_run(struct stress *stress, size_t threads, disturb_fn *disturb, size_t rounds)
{
	struct worker *workers = calloc(threads, sizeof(*workers));

	REQUIRE(workers);
	/* Without a disturber, each thread does its fewest gets. */
	stress->stopping = !rounds;
	pthread_barrier_init(&stress->started, NULL, (unsigned)threads + 1);
	for (size_t i = 0; i < threads; i++) {
		workers[i] = (struct worker){ .stress = stress,
					      .seed = harness_random(&stress->seed) };
		workers[i].thread = start_thread(work, &workers[i]);
	}
	pthread_barrier_wait(&stress->started);
	for (size_t round = 0; round < rounds; round++) {
		if (round % SLEEP_EVERY == 0)
			sleep_until_a_get(stress);
		disturb(stress, harness_random(&stress->seed));
	}
	stress->stopping = true;
	for (size_t i = 0; i < threads; i++)
		join_thread(workers[i].thread);
	for (size_t i = 0; i < MAILBOXES; i++)
		swap_mail(&stress->mailboxes[i], NULL);
	pthread_barrier_destroy(&stress->started);
	free(workers);
}
