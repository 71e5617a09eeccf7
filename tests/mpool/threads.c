/* Many threads on one pool. Most of the value is in running this under the sanitizers. */
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "tests/mpool/fixture.h"
#include "tests/support/deny.h"

enum { WORKERS = 4, MAILBOXES = 64, STEPS = 20000, RACES = 2000, RACED_BLOCKS = 8 };

static struct hugepin_mpool *pool;
static struct hugepin_rcache *cache;
static uint64_t seed;

static void run_threads(void *(*work)(void *), size_t count)
{
	pthread_t threads[WORKERS + 1];

	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	for (size_t i = 0; i < count; i++)
		REQUIRE(pthread_join(threads[i], NULL) == 0);
}

/* A block holds its size in its first word, and its address in its last. */
static size_t *new_message(uint64_t *state)
{
	size_t words =
		2 + harness_random(state) % ((size_t)1 << harness_random(state) % 17);
	struct hugepin_region *region;
	size_t *message;

	REQUIRE(hugepin_mpool_alloc_region(pool, words * sizeof(size_t), 0,
					   (void **)&message, &region) == 0);
	message[0] = words;
	message[words - 1] = (size_t)message;
	hugepin_rcache_put(cache, region);
	return message;
}

static void consume(size_t *message)
{
	REQUIRE(!message || message[message[0] - 1] == (size_t)message);
	hugepin_mpool_free(pool, message);
}

static size_t *_Atomic mailboxes[MAILBOXES];
static atomic_int working = WORKERS;

static void keep_house(void)
{
	static struct fake_backend visitor_fake;
	struct hugepin_rcache *visitor = new_cache(&visitor_fake);

	while (working) {
		hugepin_mpool_trim(pool);
		REQUIRE(hugepin_mpool_add_cache(pool, visitor, 0) == 0);
		REQUIRE(hugepin_mpool_check(pool) == 0);
		REQUIRE(hugepin_mpool_remove_cache(pool, visitor) == 0);
		usleep(1000);
	}
	OK(hugepin_rcache_destroy(visitor));
}

static void *exchange_messages(void *number)
{
	uint64_t state = seed + (uintptr_t)number;

	if ((uintptr_t)number == WORKERS) {
		keep_house();
		return NULL;
	}
	for (int step = 0; step < STEPS; step++) {
		size_t *message = new_message(&state);

		consume(atomic_exchange(&mailboxes[harness_random(&state) % MAILBOXES],
					message));
	}
	working--;
	return NULL;
}

LOOP_TEST(threads_free_each_others_blocks_while_the_pool_is_trimmed, 2)
{
	static struct fake_backend fake;

	if (_i && getenv("TEST_EMULATOR"))
		SKIP("the emulator has no seccomp");
	seed = harness_seed();
	cache = new_cache(&fake);
	if (_i)
		deny(SYS_membarrier, 0, 0, EPERM);
	pool = new_pool(ATTR(.rcache = cache, .max_idle_bytes = 1));
	run_threads(exchange_messages, WORKERS + 1);
	for (size_t i = 0; i < MAILBOXES; i++)
		consume(mailboxes[i]);

	/* This needs the bins of the threads that have gone. */
	hugepin_mpool_trim(pool);
	ck_assert_uint_eq(pool_stats(pool).mapped_bytes, 0);
	ck_assert_uint_eq(pool_stats(pool).bad_frees, 0);
	end_pool(pool);
	OK(hugepin_rcache_destroy(cache));
}

static void *raced[RACED_BLOCKS];
static atomic_uint arrivals;

/* Spins at first, so that both threads go on within nanoseconds of each other. */
static void meet(unsigned *meetings)
{
	*meetings += 2;
	arrivals++;
	for (unsigned spins = 0; arrivals < *meetings; spins++) {
		if (spins > 2000)
			usleep(1);
	}
}

static void *free_the_same_blocks(void *number)
{
	unsigned meetings = 0;

	for (int race = 0; race < RACES; race++) {
		for (size_t i = 0; !number && i < RACED_BLOCKS; i++)
			raced[i] = take(pool, 100);
		meet(&meetings);
		for (size_t i = 0; i < RACED_BLOCKS; i++)
			hugepin_mpool_free(pool, raced[i]);
		meet(&meetings);
		if (!number)
			REQUIRE(hugepin_mpool_check(pool) == 0);
	}
	return NULL;
}

TEST(of_two_frees_at_once_one_is_refused)
{
	pool = new_pool(NULL);
	run_threads(free_the_same_blocks, 2);
	ck_assert_uint_eq(pool_stats(pool).live_blocks, 0);
	ck_assert_uint_eq(pool_stats(pool).bad_frees, (uint64_t)RACES * RACED_BLOCKS);
	end_pool(pool);
}

static void *fill_bins(void *unused)
{
	for (size_t size = KIB; size < 64 * KIB; size += KIB)
		hugepin_mpool_free(pool, take(pool, size));
	return unused;
}

TEST(other_threads_bins_do_not_use_up_a_limit)
{
	pool = new_pool(ATTR(.max_bytes = 2 * MIB));
	take(pool, 1);
	run_threads(fill_bins, WORKERS);
	take_and_touch(pool, MIB + MIB / 2);
	end_pool(pool);
}
