/* Threads that come and go, and more of them than have an index. */
#include <errno.h>
#include <malloc.h>

#include "rcache/cache.h"
#include "tests/threads/stress.h"

enum { AT_ONCE = 8 };

static struct stress stress = { .attr.watch = HUGEPIN_WATCH_CALLER };
static struct held holds[AT_ONCE];

static void run_batch(void *(*run)(void *))
{
	pthread_t threads[AT_ONCE];

	for (size_t i = 0; i < AT_ONCE; i++)
		threads[i] = start_thread(run, &holds[i]);
	for (size_t i = 0; i < AT_ONCE; i++)
		join_thread(threads[i]);
}

static void *get_own_page(void *hold)
{
	size_t page = (size_t)((struct held *)hold - holds);

	*(struct held *)hold = stress_get(&stress, stress.caches[0], page, 1);
	return NULL;
}

static void *put_hold(void *hold)
{
	checked_put(*(struct held *)hold);
	return NULL;
}

static void *use_own_page(void *hold)
{
	struct held held = stress_get(&stress, stress.caches[0],
				      (size_t)((struct held *)hold - holds), 1);

	return put_hold(&held);
}

LOOP_TEST(holds_outlive_their_threads, 2)
{
	stress.page_count = AT_ONCE;
	stress_begin(&stress);
	run_batch(use_own_page);
	run_batch(get_own_page);
	/* These take over the indexes, and with them the counts. */
	run_batch(use_own_page);

	if (_i)
		hugepin_rcache_invalidate(stress.caches[0], stress.memory, SIZE_MAX);
	hugepin_rcache_flush(stress.caches[0]);
	ck_assert_int_eq(hugepin_rcache_destroy(stress.caches[0]), -EBUSY);
	ck_assert_uint_eq(stress.fake.live_pins, AT_ONCE);

	run_batch(put_hold);
	ck_assert_uint_eq(stress.fake.live_pins, _i ? 0 : AT_ONCE);
	stress_end(&stress);
}

static pthread_key_t late_key;

static void use_at_exit(void *hold)
{
	use_own_page(hold);
	put_hold(hold);
}

static void *get_until_exit(void *hold)
{
	pthread_setspecific(late_key, hold);
	return get_own_page(hold);
}

TEST(destructors_use_the_cache_after_the_index_is_gone)
{
	stress.page_count = AT_ONCE;
	stress_begin(&stress);
	/* After the library's key, so its destructor runs later. */
	ck_assert_int_eq(pthread_key_create(&late_key, use_at_exit), 0);
	for (int batch = 0; batch < 20; batch++) {
		run_batch(get_until_exit);
		evict_one(&stress, 0);
	}
	stress_end(&stress);
}

TEST(more_threads_than_indexes)
{
	stress.page_count = 16;
	stress.pass_on = true;
	stress_begin(&stress);
	stress_run(&stress, HP_MAX_THREADS + 32, NULL, 0);
	ck_assert_uint_eq(stress.caches[0]->reader_count, HP_MAX_THREADS - 1);
	stress_end(&stress);
}

/* What the cache keeps for threads. */
static size_t count_table_entries(const struct hugepin_rcache *cache)
{
	size_t entries = 0;

	for (size_t i = 0; i < HP_MAX_THREADS; i++)
		entries += cache->readers[i].capacity;
	return entries;
}

TEST(short_lived_threads_leave_nothing_behind)
{
	/* With so many regions, a thread's table is a mapping of its own. */
	enum { REGIONS = HP_FIRST_CAPACITY + 2, THREADS = 2000, SLACK = 16 << 10 };
	size_t heap = 0;

	stress.page_count = REGIONS;
	stress_begin(&stress);
	for (size_t page = 0; page < REGIONS; page++)
		checked_put(stress_get(&stress, stress.caches[0], page, 1));
	for (size_t started = 0; started < THREADS; started += AT_ONCE) {
		run_batch(use_own_page);
		if (!started)
			heap = mallinfo2().uordblks;
	}
	ck_assert_uint_le(count_table_entries(stress.caches[0]),
			  (AT_ONCE + 1) * 2 * (size_t)REGIONS);
	ck_assert_uint_le(mallinfo2().uordblks, heap + SLACK);
	ck_assert_uint_eq(cache_stats(stress.caches[0]).hits, THREADS);
	stress_end(&stress);
}
