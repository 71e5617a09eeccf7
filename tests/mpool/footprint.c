/* On a long random workload, mapped memory stays near the peak of live memory. */
#include <pthread.h>

#include "tests/mpool/fixture.h"

enum { STEPS = 300000, MOST_THREADS = 2 };

static const struct workload {
	size_t largest, slots;
} workloads[] = {
	{ KIB, 200000 }, { 64 * KIB, 1000 }, { 64 * KIB, 4000 },
	{ 4 * MIB, 16 }, { 4 * MIB, 96 },
};

static const struct workload *workload;
static struct hugepin_mpool *pool;
static atomic_size_t live, peak;

static void *churn(void *seed)
{
	void **blocks = calloc(workload->slots, sizeof(*blocks));
	size_t *sizes = calloc(workload->slots, sizeof(*sizes));

	for (int step = 0; step < STEPS; step++) {
		size_t slot = harness_random(seed) % workload->slots, now, seen = peak;

		hugepin_mpool_free(pool, blocks[slot]);
		live -= sizes[slot];
		sizes[slot] = 1 + harness_random(seed) % workload->largest;
		now = atomic_fetch_add(&live, sizes[slot]) + sizes[slot];
		blocks[slot] = take(pool, sizes[slot]);
		while (now > seen && !atomic_compare_exchange_weak(&peak, &seen, now))
			continue;
	}
	free(blocks);
	free(sizes);
	return NULL;
}

LOOP_TEST(mapped_is_within_a_quarter_of_live_plus_a_chunk_a_thread,
	  COUNT(workloads) * MOST_THREADS)
{
	size_t count = (size_t)_i % MOST_THREADS + 1;
	uint64_t seed = harness_seed(), seeds[MOST_THREADS];
	pthread_t threads[MOST_THREADS];

	workload = &workloads[_i / MOST_THREADS];
	pool = new_pool(NULL);
	for (size_t i = 0; i < count; i++) {
		seeds[i] = harness_random(&seed);
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, &seeds[i]), 0);
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	ck_assert_uint_le(pool_stats(pool).peak_mapped_bytes,
			  peak + peak / 4 + count * CHUNK);
	/* The bound was not met by unmapping and mapping chunks all the time. */
	ck_assert_uint_lt(pool_stats(pool).maps, 100);
	end_pool(pool);
}
