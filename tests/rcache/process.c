/* A cache beside the rest of its process: forks, the reaper, and threads that discard. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/rcache/fixture.h"

static void create_watching(void)
{
	CREATE(.watch = HUGEPIN_WATCH_DEFAULT);
	if (cache_stats(cache).watch_error)
		SKIP("userfaultfd cannot be used here");
}

static void expect_success(pid_t child)
{
	int status;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

TEST(child_finds_an_inherited_budget_unused)
{
	char *memory = map_bytes(PAGE);
	struct hugepin_budget *budget;
	struct hugepin_region *held;
	pid_t child;

	ck_assert_int_eq(hugepin_budget_create(0, 1, &budget), 0);
	CREATE(.watch = HUGEPIN_WATCH_CALLER, .budget = budget);
	held = hold(memory, 1, LOCAL);
	child = fork();
	if (child == 0) {
		CREATE(.watch = HUGEPIN_WATCH_CALLER, .budget = budget);
		_exit(try_get(memory, 1, LOCAL) || hugepin_rcache_destroy(cache) ||
		      hugepin_budget_destroy(budget));
	}
	expect_success(child);
	hugepin_rcache_put(cache, held);
	finish();
	ck_assert_int_eq(hugepin_budget_destroy(budget), 0);
}

static atomic_int step;

static void await_step(int wanted)
{
	while (step < wanted)
		sched_yield();
}

/* Like a handler that waits for a lock which another thread holds around its calls. */
static void wait_for_the_other_thread(void)
{
	step = 1;
	await_step(2);
}

static void *call_during_the_fork(void *memory)
{
	struct hugepin_rcache *first = cache;

	await_step(1);
	use(memory, 1, LOCAL);
	create_watching();
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	cache = first;
	step = 2;
	return NULL;
}

TEST(programs_fork_handler_may_wait_for_a_thread_that_calls_us)
{
	pthread_t thread;
	pid_t child;

	pthread_atfork(wait_for_the_other_thread, NULL, NULL);
	create_watching();
	ck_assert_ptr_nonnull(dlopen(NULL, RTLD_NOW));
	ck_assert_int_eq(
		pthread_create(&thread, NULL, call_during_the_fork, map_bytes(PAGE)), 0);
	child = fork();
	if (child == 0)
		_exit(0);
	expect_success(child);
	pthread_join(thread, NULL);
	finish();
}

static void *discard_until_told(void *memory)
{
	while (step < 2) {
		madvise(memory, PAGE, MADV_DONTNEED);
		atomic_compare_exchange_strong(&step, &(int){ 0 }, 1);
	}
	return NULL;
}

TEST(destroy_returns_while_a_thread_keeps_discarding)
{
	char *memory = map_bytes(PAGE);
	pthread_t thread;

	create_watching();
	use(memory, 1, LOCAL);
	ck_assert_int_eq(pthread_create(&thread, NULL, discard_until_told, memory), 0);
	await_step(1);
	finish();
	step = 2;
	pthread_join(thread, NULL);
}

static char *_Atomic victim;

static void unmap_the_victim(struct fake_backend *backend, const struct fake_pin *pin)
{
	char *memory = atomic_exchange(&victim, NULL);

	(void)backend;
	(void)pin;
	if (memory)
		munmap(memory, PAGE);
}

TEST(lone_thread_sees_what_the_reapers_unpin_unmapped)
{
	char *memory = map_bytes(5 * PAGE), *trigger = memory + PAGE,
	     *reused = memory + 3 * PAGE;

	fake.before_unpin = unmap_the_victim;
	create_watching();
	for (int round = 0; round < 300;) {
		size_t serial = use(reused, 1, LOCAL);

		use(trigger, 1, LOCAL);
		if (!is_cached(trigger, 1, LOCAL))
			continue;
		victim = reused;
		map_again(trigger, PAGE);
		while (mmap(reused, PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			    0) != reused)
			continue;
		ck_assert_uint_ne(use(reused, 1, LOCAL), serial);
		round++;
	}
	ck_assert_uint_gt(cache_stats(cache).invalidations, 300);
	finish();
}

static void invalidate_and_flush(struct fake_backend *backend, const struct fake_pin *pin)
{
	(void)backend;
	hugepin_rcache_invalidate(cache, pin->address, 8 * PAGE);
	hugepin_rcache_flush(cache);
}

TEST(an_unpin_may_call_the_cache_that_is_being_destroyed)
{
	char *memory = map_bytes(8 * PAGE);

	CREATE(.watch = HUGEPIN_WATCH_CALLER);
	for (size_t i = 0; i < 8; i += 2)
		use(memory + i * PAGE, 1, LOCAL);
	fake.before_unpin = invalidate_and_flush;
	finish();
	ck_assert_uint_eq(fake.unpins, 4);
}
