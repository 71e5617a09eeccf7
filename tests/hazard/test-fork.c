/* A parent's registrations stay right whatever it starts, and a child has none. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/common.h"
#include "tests/hazard/observe.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;
static struct hugepin_region *held;

/* What libibverbs does once ibv_fork_init() has been called. */
static int hide_from_children(struct fake_backend *backend, const struct fake_pin *pin)
{
	(void)backend;
	return madvise(pin->address, pin->length, MADV_DONTFORK) < 0 ? -errno : 0;
}

static void show_to_children(struct fake_backend *backend, const struct fake_pin *pin)
{
	(void)backend;
	madvise(pin->address, pin->length, MADV_DOFORK);
}

static atomic_bool inside_pin, may_leave_pin;

static int linger_in_pin(struct fake_backend *backend, const struct fake_pin *pin)
{
	inside_pin = true;
	while (!may_leave_pin)
		usleep(1000);
	return hide_from_children(backend, pin);
}

static void *get_and_put(void *memory)
{
	hugepin_rcache_put(cache, hold(cache, memory, page));
	return NULL;
}

static void assert_no_inherited_key(char *memory)
{
	struct hugepin_region *region;

	require(hugepin_rcache_get(cache, memory, 64, 0, &region) == -ECHILD);
	require(hugepin_rcache_lookup(cache, memory, 64, 0, &region) < 0);
}

static void read_both_halves(char *memory)
{
	require(memory[0] == 'a' && memory[page - 1] == 'z');
	assert_no_inherited_key(memory);
	exit(EXIT_SUCCESS);
}

TEST(a_child_reads_a_page_that_an_idle_pin_would_hide)
{
	char *memory = map_private(page);
	pthread_t thread;

	fake.before_pin = hide_from_children;
	fake.before_unpin = show_to_children;
	cache = default_cache(&fake);
	memory[0] = 'a';
	memory[page - 1] = 'z';
	make_cached(cache, memory, page / 2);

	fake.before_pin = linger_in_pin;
	thread = start_thread(get_and_put, map_private(page));
	AWAIT(inside_pin);
	in_child(read_both_halves, memory);
	may_leave_pin = true;
	join_thread(thread);

	make_cached(cache, memory, page / 2);
	replace_pages(memory, page);
	ck_assert(!is_hit(cache, memory, page / 2));
}

TEST(a_slice_of_a_pool_is_pinned_on_hugepage_boundaries)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr),
					   .access = WITNESS_ACCESS,
					   .flags = HUGEPIN_MPOOL_STRICT,
					   .page_size = 2 * MIB };
	struct hugepin_mpool *pool;
	void *memory;

	if (!need_hugetlb.met())
		SKIP(need_hugetlb.lack);
	fake.before_pin = hide_from_children;
	attr.rcache = cache = default_cache(&fake);
	ck_assert_int_eq(hugepin_mpool_create(&attr, &pool), 0);
	ck_assert_int_eq(hugepin_mpool_alloc(pool, 3 * MIB, 0, &memory), 0);

	/* With the pool's rights, and with more, which takes a pin of its own. */
	for (unsigned more = 0; more <= 1; more++) {
		const struct fake_pin *pin;

		ck_assert_int_eq(
			hugepin_rcache_get(cache, (char *)memory + 4 * KIB, 8 * KIB,
					   more * HUGEPIN_ACCESS_REMOTE_WRITE, &held),
			0);
		pin = hugepin_region_handle(held);
		ck_assert_uint_eq((uintptr_t)pin->address % (2 * MIB), 0);
		ck_assert_uint_eq(pin->length % (2 * MIB), 0);
	}
}

static pid_t fork_by_syscall(void)
{
	return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

/* Only the first runs the handlers of pthread_atfork(). */
static pid_t (*const forks[])(void) = { fork, _Fork, fork_by_syscall };

LOOP_TEST(a_child_neither_uses_nor_unpins_its_parents_regions, HP_COUNT(forks))
{
	char *memory = map_private(3 * page);
	pid_t child;

	cache = default_cache(&fake);
	make_cached(cache, memory, page);
	make_cached(cache, memory + 2 * page, page);
	held = hold(cache, memory + 2 * page, page);
	child = forks[_i]();
	if (child == 0) {
		size_t unpins = fake.unpins;

		assert_no_inherited_key(memory + 2 * page);
		assert_no_inherited_key(memory);
		hugepin_rcache_put(cache, held);
		replace_pages(memory, 3 * page);
		hugepin_rcache_invalidate(cache, memory, 3 * page);
		hugepin_rcache_evict(cache);
		hugepin_rcache_flush(cache);
		hugepin_rcache_destroy(cache);
		require(fake.unpins == unpins);
		_exit(EXIT_SUCCESS);
	}
	require_success(child);
	ck_assert(is_hit(cache, memory + 2 * page, page));
}

static void require_no_userfaultfd(char *unused)
{
	(void)unused;
	require(count_userfaultfds() == 0);
}

LOOP_TEST(idle_regions_outlive_a_fork_only_if_the_backend_says_that_they_may, 2)
{
	struct hugepin_backend backend = fake_backend(&fake);
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = &backend };
	char *memory = map_private(page);

	backend.flags = _i ? HUGEPIN_BACKEND_FORK_SAFE : 0;
	ck_assert_int_eq(hugepin_rcache_create(&attr, &cache), 0);
	make_cached(cache, memory, page);
	in_child(require_no_userfaultfd, NULL);
	ck_assert_int_eq(is_hit(cache, memory, page), _i);
}

TEST(a_child_that_keeps_the_descriptor_does_not_hang_the_parent)
{
	char *plain = map_private(page);
	char *grown = map_private(page);
	char *moved = map_private(page);
	char *to = quiet_address();
	char frame[64];
	pid_t child;

	cache = default_cache(&fake);
	make_cached(cache, plain, page);
	make_cached(cache, grown, page);
	make_cached(cache, moved, page);
	make_cached(cache, frame, sizeof(frame));
	ck_assert_ptr_eq(mremap(grown, page, 2 * page, 0), grown);
	ck_assert_ptr_eq(mremap(moved, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, to),
			 to);
	child = _Fork();
	if (child == 0)
		_exit(pause());

	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	/* "uw" among a mapping's flags says that it is watched. */
	ck_assert_uint_eq(count_lines("/proc/self/smaps", " uw "), 0);
	ck_assert_int_eq(munmap(plain, page), 0);
	ck_assert_int_eq(munmap(grown + page, page), 0);
	ck_assert_int_eq(munmap(to, page), 0);

	cache = default_cache(&fake);
	make_cached(cache, grown, page);
	ck_assert_int_eq(kill(child, SIGKILL), 0);
}

static atomic_bool destroying;

/* The child keeps whatever it inherited. */
static void *fork_during_destroy(void *round)
{
	pid_t child;

	while (!destroying)
		continue;
	for (volatile intptr_t spin = (intptr_t)round / 2 % 100 * 2000; spin > 0; spin--)
		continue;
	child = forks[(intptr_t)round % 2]();
	if (child == 0)
		_exit(pause());
	return (void *)(intptr_t)child;
}

TEST(a_fork_during_the_last_destroy_leaves_nothing_watched)
{
	char *memory = map_private(page);

	for (intptr_t round = rounds(200); round > 0; round--) {
		pthread_t thread;
		void *child;
		size_t watched;

		cache = default_cache(&fake);
		make_cached(cache, memory, page);
		destroying = false;
		thread = start_thread(fork_during_destroy, (void *)round);
		destroying = true;
		ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
		require(pthread_join(thread, &child) == 0 && (intptr_t)child > 0);
		watched = count_lines("/proc/self/smaps", " uw ");
		require(kill((pid_t)(intptr_t)child, SIGKILL) == 0);
		require(waitpid((pid_t)(intptr_t)child, NULL, 0) > 0);
		ck_assert_uint_eq(watched, 0);
	}
}

static atomic_bool stopping;

static void *keep_busy(void *unused)
{
	char *memory = map_private(page);

	while (!stopping) {
		struct hugepin_region *region = hold(cache, memory, page);

		assert_fresh(region, memory, page);
		hugepin_rcache_put(cache, region);
		replace_pages(memory, page);
	}
	return unused;
}

/* Check's assertions are not for a child of a process with threads. */
static void use_own_cache(char *memory)
{
	struct hugepin_backend backend = witness_open();
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = &backend };

	require(hugepin_rcache_create(&attr, &cache) == 0);
	for (int round = 0; round < 2; round++) {
		require(!is_fresh_hit(cache, memory, page));
		require(is_fresh_hit(cache, memory, page));
		replace_pages(memory, page);
	}
	require(hugepin_rcache_destroy(cache) == 0);
}

static void start_by_fork(char *memory)
{
	in_child(use_own_cache, memory);
}

/* Another thread may have held one of malloc's locks, so this child cannot allocate. */
static void start_by_bare_fork(char *memory)
{
	pid_t child = _Fork();

	if (child == 0) {
		assert_no_inherited_key(memory);
		replace_pages(memory, page);
		_exit(EXIT_SUCCESS);
	}
	require_success(child);
}

#define NO_USERFAULTFD "! ls -l /proc/self/fd | grep userfaultfd"

static void start_by_system(char *memory)
{
	(void)memory;
	require(system(NO_USERFAULTFD) == 0);
}

static void start_by_spawn(char *memory)
{
	char *arguments[] = { "sh", "-c", ":", NULL };
	pid_t child;

	(void)memory;
	require(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ) == 0);
	require_success(child);
}

static void (*const starts[])(char *) = { start_by_fork, start_by_bare_fork,
					  start_by_system, start_by_spawn };

LOOP_TEST(the_parents_regions_stay_right_while_its_threads_are_busy, HP_COUNT(starts))
{
	char *idle = map_private(page);
	char *busy = map_private(page);
	pthread_t threads[2];

	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	held = hold(cache, busy, page);
	for (size_t i = 0; i < HP_COUNT(threads); i++)
		threads[i] = start_thread(keep_busy, NULL);
	for (int round = rounds(20); round > 0; round--) {
		is_fresh_hit(cache, idle, page);
		starts[_i](idle);
		assert_fresh(held, busy, page);
		is_fresh_hit(cache, idle, page);
		replace_pages(idle, page);
	}
	stopping = true;
	for (size_t i = 0; i < HP_COUNT(threads); i++)
		join_thread(threads[i]);
	make_cached(cache, idle, page);
	hugepin_rcache_put(cache, held);
	ck_assert_int_eq(hugepin_rcache_check(cache), 0);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
}

/* Takes the cache's lock, but none of libc's, which a child of _Fork() would inherit. */
static void *keep_locking(void *memory)
{
	while (!stopping) {
		hugepin_rcache_put(cache, hold(cache, memory, page));
		require(hugepin_rcache_check(cache) == 0);
	}
	return NULL;
}

TEST(a_child_of_bare_fork_makes_a_cache_while_threads_were_inside_the_parents)
{
	char *memory = map_private(page), *busy = map_private(page);
	pthread_t thread;

	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	make_cached(cache, busy, page);
	thread = start_thread(keep_locking, busy);
	for (int round = rounds(20); round > 0; round--) {
		uint64_t hits = cache_stats(cache).hits;
		pid_t child;

		/* By its second hit, the thread has done all its allocating. */
		AWAIT(cache_stats(cache).hits > hits + 1);
		child = _Fork();
		if (child == 0) {
			use_own_cache(memory);
			_exit(EXIT_SUCCESS);
		}
		require_success(child);
	}
	stopping = true;
	join_thread(thread);
	ck_assert(is_fresh_hit(cache, busy, page));
}

LOOP_TEST(a_child_and_its_child_make_caches_of_their_own, 2)
{
	char *memory = map_private(page);
	pid_t child;

	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	make_cached(cache, memory, page);
	child = forks[_i]();
	if (child == 0) {
		use_own_cache(memory);
		start_by_fork(memory);
		_exit(EXIT_SUCCESS);
	}
	require_success(child);
	is_fresh_hit(cache, memory, page);
	replace_pages(memory, page);
	ck_assert(!is_fresh_hit(cache, memory, page));
}
