/*
 * The moment between closing a region and counting its holds, which is too short for
 * stress to find: the barrier is there, and the cache works where it is denied.
 */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rcache/cache.h"
#include "rcache/rcache.h"
#include "tests/support/deny.h"
#include "tests/threads/stress.h"

enum { THREADS = 3, ROUNDS = 500 };

static struct stress stress = {
	.attr.watch = HUGEPIN_WATCH_CALLER,
	.page_count = 8,
	.pass_on = true,
};

/* For this thread and those that it starts. */
static void filter_membarrier(unsigned answer)
{
	if (!filter_call(SYS_membarrier, 0, 0, answer))
		SKIP("seccomp filters are not available");
}

TEST(membarrier_is_denied_from_the_start)
{
	filter_membarrier(SECCOMP_RET_ERRNO | EPERM);
	stress_begin(&stress);
	stress_run(&stress, THREADS, disturb_somehow, ROUNDS);
	ck_assert_uint_eq(stress.caches[0]->reader_count, 0);
	ck_assert_uint_gt(cache_stats(stress.caches[0]).hits, 0);
	stress_end(&stress);
}

TEST(membarrier_is_denied_later)
{
	stress_begin(&stress);
	filter_membarrier(SECCOMP_RET_ERRNO | EPERM);
	stress_run(&stress, THREADS, disturb_somehow, ROUNDS);
	stress_end(&stress);
}

static volatile sig_atomic_t barriers_while_closed;
static struct hugepin_region *leaving;

static void note_barrier(int signal)
{
	(void)signal;
	if (leaving && leaving->state & HP_STATE_CLOSED)
		barriers_while_closed++;
}

static void *use_first_page(void *unused)
{
	struct held held = stress_get(&stress, stress.caches[0], 0, 1);

	leaving = held.region;
	checked_put(held);
	return unused;
}

LOOP_TEST(a_barrier_comes_between_closing_and_unpinning, 3)
{
	struct hugepin_rcache *cache;

	stress_begin(&stress);
	cache = stress.caches[0];
	if (!cache->lock_free)
		SKIP("membarrier is not available");
	if (_i == 0)
		churn_chunk(&stress, 0);
	join_thread(start_thread(use_first_page, NULL));
	sigaction(SIGSYS, &(struct sigaction){ .sa_handler = note_barrier }, NULL);
	filter_membarrier(SECCOMP_RET_TRAP);

	if (_i == 0)
		churn_chunk(&stress, 0);
	else if (_i == 1)
		evict_one(&stress, 0);
	else
		hugepin_rcache_invalidate(cache, stress.memory, 1);
	ck_assert_uint_eq(stress.fake.live_pins, 0);
	ck_assert_int_gt(barriers_while_closed, 0);
	stress_end(&stress);
}

static bool hit_after_next_count;
static struct held late_hit;

bool __real_hp_is_held(const struct hugepin_rcache *cache, const struct hp_pin *pin);
bool __wrap_hp_is_held(const struct hugepin_rcache *cache, const struct hp_pin *pin);

/* The linker sends the library's calls here. A hit needs no lock, so it can slip in. */
bool __wrap_hp_is_held(const struct hugepin_rcache *cache, const struct hp_pin *pin)
{
	bool held = __real_hp_is_held(cache, pin);

	if (hit_after_next_count) {
		hit_after_next_count = false;
		late_hit = stress_get(&stress, stress.caches[0], 0, 1);
	}
	return held;
}

TEST(a_hit_just_after_the_first_look_keeps_a_chunk)
{
	stress_begin(&stress);
	if (!stress.caches[0]->lock_free)
		SKIP("membarrier is not available");
	churn_chunk(&stress, 0);
	use_first_page(NULL);
	hit_after_next_count = true;
	ck_assert_int_eq(hp_rcache_remove_chunk(stress.caches[0], stress.memory), -EBUSY);
	checked_put(late_hit);
	ck_assert_int_eq(hp_rcache_remove_chunk(stress.caches[0], stress.memory), 0);
	stress_end(&stress);
}
