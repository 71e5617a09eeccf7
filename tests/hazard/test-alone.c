/* Which threads may skip the fence. */
#include <dlfcn.h>
#include <semaphore.h>

#include "tests/hazard/observe.h"
#include "tests/support/deny.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;
static char *memory;
static sem_t turn; /* zero is its initial state */

static bool skips_the_fence(void)
{
	make_cached(cache, memory, page);
	for (int get = 0; get < GETS_TO_SETTLE; get++)
		is_hit(cache, memory, page);
	deny_the_fence();
	for (int try = 0; try < TRIES_WITHOUT_FENCE; try++, usleep(1000)) {
		if (is_hit(cache, memory, page))
			return true;
	}
	return false;
}

static void *try_in_turn(void *unused)
{
	(void)unused;
	require(sem_wait(&turn) == 0);
	return skips_the_fence() ? memory : NULL;
}

static pthread_t start_helper(void)
{
	return start_thread(try_in_turn, NULL);
}

static void *end_in_turn(void *unused)
{
	require(sem_wait(&turn) == 0);
	return unused;
}

static void open_cache(void)
{
	memory = map_private(page);
	cache = default_cache(&fake);
}

LOOP_TEST(only_a_lone_thread_skips_the_fence, 2)
{
	open_cache();
	if (_i)
		start_helper();
	ck_assert_int_eq(skips_the_fence(), !_i);
}

LOOP_TEST(helpers_do_not_count_unless_there_are_more_than_declared, 4)
{
	start_helper();
	start_helper();
	open_cache();
	hugepin_declare_helper_threads((unsigned)_i);
	open_module("plugin-now", RTLD_NOW);
	ck_assert_int_eq(skips_the_fence(), _i >= 2);
}

TEST(a_helper_still_needs_the_fence)
{
	pthread_t helper = start_helper();
	void *skipped;

	open_cache();
	hugepin_declare_helper_threads(1);
	require(sem_post(&turn) == 0);
	require(pthread_join(helper, &skipped) == 0);
	ck_assert_ptr_null(skipped);
}

TEST(a_later_thread_is_no_helper_even_in_a_helpers_place)
{
	pthread_t helper = start_thread(end_in_turn, NULL);

	open_cache();
	hugepin_declare_helper_threads(1);
	require(sem_post(&turn) == 0);
	join_thread(helper);
	start_helper();
	ck_assert(!skips_the_fence());
}

TEST(a_declaration_without_a_cache_does_nothing)
{
	start_helper();
	hugepin_declare_helper_threads(1);
	open_cache();
	ck_assert(!skips_the_fence());
}
