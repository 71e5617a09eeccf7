/* The monitor never harms its host. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "tests/hazard/observe.h"
#include "tests/hazard/uffd.h"
#include "tests/support/deny.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;
static atomic_bool stopping;

static void open_cache(int round)
{
	cache = fake_cache(&fake,
			   (struct hugepin_rcache_attr){ .watch = watch_mode(round) });
}

static void touch(char *address, size_t length)
{
	hugepin_rcache_put(cache, hold(cache, address, length));
}

static void assert_untouched_memory_works(char *memory, size_t stride)
{
	make_cached(cache, memory, 3 * stride);
	(void)*(volatile char *)memory;
	*(volatile char *)(memory + stride) = 1;
	ck_assert_int_eq(read(open("/dev/zero", O_RDONLY), memory + 2 * stride, 64), 64);
	ck_assert(is_hit(cache, memory, 3 * stride));
}

static void *use_untouched_stack(void *unused)
{
	char frame[MIB];

	assert_untouched_memory_works(align_up(frame + MIB / 2), page);
	return unused;
}

WATCH_TEST(untouched_memory_is_read_and_written_as_usual)
{
	open_cache(_i);
	assert_untouched_memory_works(map_private(3 * page), page);
	use_untouched_stack(NULL);
	join_thread(start_thread(use_untouched_stack, NULL));
}

WATCH_TEST(untouched_hugepages_are_read_and_written_as_usual)
{
	const int flags = PRIVATE_ANONYMOUS | MAP_HUGETLB | HUGE_2M;

	if (!need_hugetlb.met())
		SKIP(need_hugetlb.lack);
	open_cache(_i);
	assert_untouched_memory_works(map_at(quiet_address(), 6 * MIB, flags, -1),
				      2 * MIB);
}

static void assert_pinned_for_each_use(char *memory)
{
	ck_assert(!is_fresh_hit(cache, memory, page));
	ck_assert(!is_fresh_hit(cache, memory, page));
	ck_assert_uint_eq(cache_stats(cache).pinned_regions, 0);
}

WATCH_TEST(where_userfaultfd_is_denied_nothing_is_cached_and_the_counters_say_why)
{
	deny(SYS_userfaultfd, 0, 0, EPERM);
	cache = witnessed_cache(watch_mode(_i));
	assert_pinned_for_each_use(map_private(page));
	ck_assert_uint_eq(cache_stats(cache).uncached_unwatched, 2);
	ck_assert_int_eq(cache_stats(cache).watch_error, -EPERM);
	ck_assert_uint_eq(count_threads(), 1);
}

/* As on a kernel that checks the length first. */
TEST(where_the_fence_does_not_hold_nothing_is_cached)
{
	deny(SYS_ioctl, ~0u, UFFDIO_WRITEPROTECT, EINVAL);
	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	assert_pinned_for_each_use(map_private(page));
	ck_assert_uint_eq(cache_stats(cache).uncached_unwatched, 2);
	ck_assert_int_lt(cache_stats(cache).watch_error, 0);
}

TEST(where_no_thread_can_start_nothing_is_cached)
{
	deny(SYS_clone3, 0, 0, EAGAIN);
	deny(SYS_clone, 0, 0, EAGAIN);
	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	assert_pinned_for_each_use(map_private(page));
	ck_assert_int_eq(cache_stats(cache).watch_error, -EAGAIN);
	ck_assert_uint_eq(count_userfaultfds(), 0);
}

TEST(where_the_monitor_cannot_have_its_own_descriptors_nothing_is_cached)
{
	deny(SYS_close_range, 0, 0, EPERM);
	cache = witnessed_cache(HUGEPIN_WATCH_DEFAULT);
	assert_pinned_for_each_use(map_private(page));
	ck_assert_int_eq(cache_stats(cache).watch_error, -EPERM);
	ck_assert_uint_eq(count_userfaultfds(), 0);
}

static void *discard_page(void *memory)
{
	require(madvise(memory, page, MADV_DONTNEED) == 0);
	return NULL;
}

WATCH_TEST(another_userfaultfds_range_is_left_to_it_and_not_cached)
{
	char *theirs = map_private(page);
	int uffd = uffd_open();
	pthread_t thread;

	ck_assert_int_eq(uffd_register(uffd, theirs, page, UFFDIO_REGISTER_MODE_WP), 0);
	cache = witnessed_cache(watch_mode(_i));
	assert_pinned_for_each_use(theirs);
	ck_assert_uint_eq(cache_stats(cache).uncached_refused, 2);
	make_cached(cache, map_private(page), page);

	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	thread = start_thread(discard_page, theirs);
	ck_assert_int_eq(uffd_read(uffd), UFFD_EVENT_REMOVE);
	join_thread(thread);
}

/* A known limit, of the kernels that allow it. */
TEST(a_range_that_another_userfaultfd_unregisters_goes_stale)
{
	char *memory = map_private(page);
	bool unregistered;

	open_cache(0);
	make_cached(cache, memory, page);
	unregistered = uffd_unregister(uffd_open(), memory, page) == 0;
	replace_pages(memory, page);
	ck_assert_int_eq(is_hit(cache, memory, page), unregistered);
}

TEST(hooks_without_libucm_are_a_clear_error)
{
	struct hugepin_backend backend = fake_backend(&fake);
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .backend = &backend,
					    .watch = HUGEPIN_WATCH_HOOKS };

	ck_assert_int_eq(setenv("HUGEPIN_LIBUCM", "/nonexistent/libucm.so.0", 1), 0);
	ck_assert_int_eq(hugepin_rcache_create(&attr, &cache), -ELIBACC);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), "/nonexistent/libucm.so.0"));
	ck_assert_uint_eq(count_userfaultfds(), 0);
}

TEST(libucm_is_loaded_only_on_request)
{
	open_cache(0);
	make_cached(cache, map_private(page), page);
	ck_assert_uint_eq(count_lines("/proc/self/maps", "libucm"), 0);
}

TEST(caches_share_one_monitor_and_each_hears_of_an_unmap)
{
	struct hugepin_rcache *caches[16];
	char *memory = map_private(page);
	size_t threads = 0;

	for (size_t i = 0; i < HP_COUNT(caches); i++) {
		caches[i] = default_cache(&fake);
		make_cached(caches[i], memory, page);
		if (i == 0)
			threads = count_threads();
	}
	AWAIT(count_threads() <= threads);
	ck_assert_uint_eq(count_userfaultfds(), 1);

	/* The oldest goes first, so the others outlive the one that began the watch. */
	for (size_t first = 0; first < HP_COUNT(caches); first++) {
		replace_pages(memory, page);
		for (size_t i = first; i < HP_COUNT(caches); i++) {
			ck_assert(!is_hit(caches[i], memory, page));
			make_cached(caches[i], memory, page);
		}
		ck_assert_int_eq(hugepin_rcache_destroy(caches[first]), 0);
	}
	AWAIT(count_threads() == 1);
	ck_assert_uint_eq(count_userfaultfds(), 0);
}

static char *_Atomic latest_mapping;

static void *churn(void *unused)
{
	char *memory = map_private(2 * page);

	while (!stopping) {
		void *volatile block = malloc(256 * KIB);

		free(block);
		replace_pages(memory, page);
		latest_mapping = memory + page;
		usleep(100);
	}
	return unused;
}

TEST(caches_come_and_go_among_threads_that_unmap)
{
	size_t descriptors = count_descriptors();
	pthread_t threads[8];

	ck_assert(mallopt(M_MMAP_THRESHOLD, 128 * KIB));
	for (size_t i = 0; i < HP_COUNT(threads); i++)
		threads[i] = start_thread(churn, NULL);
	AWAIT(latest_mapping);
	for (int round = rounds(1000); round > 0; round--) {
		open_cache(0);
		/* So that a thread's next munmap meets the destroy. */
		touch(latest_mapping, page);
		ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	}
	stopping = true;
	for (size_t i = 0; i < HP_COUNT(threads); i++)
		join_thread(threads[i]);
	AWAIT(count_threads() == 1);
	ck_assert_uint_eq(count_descriptors(), descriptors);
	ck_assert_uint_eq(fake.live_pins, 0);
}

WATCH_TEST(freed_memory_is_unpinned_with_no_further_call)
{
	char *memory = map_private(3 * page);

	open_cache(_i);
	make_cached(cache, memory, page);
	make_cached(cache, memory + 2 * page, page);
	ck_assert_int_eq(munmap(memory, page), 0);
	AWAIT(fake.live_pins == 1);
	discard_page(memory + 2 * page);
	AWAIT(fake.live_pins == 0);

	make_cached(cache, memory + page, page);
	replace_pages(memory + page, page);
	AWAIT(fake.live_pins == 0);

	make_cached(cache, memory + page, page);
	cover_with_segment(call_shmat, memory + page, page);
	AWAIT(fake.live_pins == 0);
}

/* Watched memory that a callback or a handler discards, which waits for the monitor. */
static char *scratch;

static int discard_on_pin(struct fake_backend *backend, const struct fake_pin *pin)
{
	(void)backend, (void)pin;
	discard_page(scratch);
	return 0;
}

static void discard_on_unpin(struct fake_backend *backend, const struct fake_pin *pin)
{
	discard_on_pin(backend, pin);
}

static void open_cache_with_scratch(int round)
{
	scratch = map_private(2 * page);
	open_cache(round);
	make_cached(cache, scratch + page, page);
}

static void lose_pages_repeatedly(int count)
{
	char *memory = map_private(page);

	for (int round = 0; round < count; round++) {
		touch(memory, page);
		touch(memory, page);
		replace_pages(memory, page);
	}
}

static void assert_clean_end(void)
{
	ck_assert_int_eq(hugepin_rcache_check(cache), 0);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	ck_assert_uint_eq(fake.live_pins, 0);
}

WATCH_TEST(a_backend_may_free_watched_memory)
{
	fake.before_pin = discard_on_pin;
	fake.before_unpin = discard_on_unpin;
	open_cache_with_scratch(_i);
	lose_pages_repeatedly(rounds(300));
	AWAIT(fake.unpins >= (size_t)rounds(300));
	assert_clean_end();
}

static atomic_int signals, handled;

static void free_in_handler(int number)
{
	int saved_errno = errno;

	(void)number;
	discard_page(scratch);
	hugepin_notify_unmap(scratch, page);
	handled++;
	errno = saved_errno;
}

/* One signal at a time, so that the victim also runs between them. */
static void *interrupt(void *victim)
{
	while (!stopping) {
		if (signals == handled) {
			signals++;
			pthread_kill(*(pthread_t *)victim, SIGUSR1);
		}
		usleep(in_guest() ? 3000 : 100);
	}
	return NULL;
}

WATCH_TEST(a_signal_handler_may_free_watched_memory_in_the_middle_of_a_call)
{
	pthread_t self = pthread_self();
	pthread_t thread;

	open_cache_with_scratch(_i);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = free_in_handler }, NULL);
	thread = start_thread(interrupt, &self);
	while (handled < rounds(500)) {
		touch(scratch + page, page);
		hugepin_rcache_flush(cache);
	}
	assert_clean_end();
	stopping = true;
	join_thread(thread);
}

static void *flood(void *unused)
{
	char *memory = map_private(2 * page);

	touch(memory + page, page);
	for (int round = rounds(3000); round > 0; round--)
		discard_page(memory);
	return unused;
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool at_gate;

static void wait_at_gate(struct fake_backend *backend, const struct fake_pin *pin)
{
	(void)backend, (void)pin;
	if (atomic_exchange(&at_gate, true))
		return;
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
}

WATCH_TEST(events_flood_in_while_an_unpin_is_stuck)
{
	char *memory = map_private(page);
	char *bait = map_private(page);
	pthread_t threads[4];

	fake.before_unpin = wait_at_gate;
	open_cache(_i);
	make_cached(cache, memory, page);
	make_cached(cache, bait, page);
	pthread_mutex_lock(&gate);
	ck_assert_int_eq(munmap(bait, page), 0);
	AWAIT(at_gate);

	for (size_t i = 0; i < HP_COUNT(threads); i++)
		threads[i] = start_thread(flood, NULL);
	replace_pages(memory, page);
	for (size_t i = 0; i < HP_COUNT(threads); i++)
		join_thread(threads[i]);
	ck_assert(!is_hit(cache, memory, page));
	pthread_mutex_unlock(&gate);
	assert_clean_end();
}

static void discard_at_exit(void)
{
	discard_page(scratch);
}

static void *lose_pages_for_ever(void *unused)
{
	lose_pages_repeatedly(INT32_MAX);
	return unused;
}

static void exit_while_busy(char *unused)
{
	(void)unused;
	require(atexit(discard_at_exit) == 0);
	open_cache_with_scratch(0);
	start_thread(lose_pages_for_ever, NULL);
	while (fake.unpins < 10)
		usleep(1000);
	exit(EXIT_SUCCESS);
}

TEST(a_process_exits_with_a_cache_in_use)
{
	for (int round = rounds(10); round > 0; round--)
		in_child(exit_while_busy, NULL);
}

static void destroy_at_exit(void)
{
	require(hugepin_rcache_destroy(cache) == 0);
}

static void leave_by_pthread_exit(char *memory)
{
	require(atexit(destroy_at_exit) == 0);
	open_cache(0);
	make_cached(cache, memory, page);
	pthread_exit(NULL);
}

TEST(a_process_ends_with_the_programs_last_thread)
{
	in_child(leave_by_pthread_exit, map_private(page));
}

TEST(the_librarys_threads_take_no_signal)
{
	sigset_t all, pending;

	open_cache(0);
	make_cached(cache, map_private(page), page);
	ck_assert_uint_gt(count_threads(), 1);
	ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, NULL, &pending), 0);
	ck_assert(!sigismember(&pending, SIGUSR1));

	/* Any of these would end the process if some thread took it. */
	sigfillset(&all);
	ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, &all, NULL), 0);
	const int numbers[] = { SIGINT,	 SIGTERM, SIGUSR1,  SIGPIPE,
				SIGPROF, SIGHUP,  SIGRTMIN, SIGRTMAX };

	for (size_t i = 0; i < HP_COUNT(numbers); i++)
		ck_assert_int_eq(kill(getpid(), numbers[i]), 0);
	lose_pages_repeatedly(3);
	ck_assert_int_eq(sigpending(&pending), 0);
	for (size_t i = 0; i < HP_COUNT(numbers); i++)
		ck_assert(sigismember(&pending, numbers[i]));
}

static void *get_while_cancelled(void *memory)
{
	pthread_cancel(pthread_self());
	touch(memory, page);
	discard_page(memory);
	touch(memory, page);
	return memory;
}

TEST(a_get_is_no_point_of_cancellation)
{
	char *memory = map_private(page);
	void *result;

	open_cache(0);
	pthread_join(start_thread(get_while_cancelled, memory), &result);
	ck_assert_ptr_eq(result, memory);
	assert_clean_end();
}

/* As a daemon does. The numbers are then given to other files. */
TEST(closing_every_descriptor_makes_nothing_stale)
{
	char *memory = map_private(page);
	int first = dup(STDIN_FILENO);

	open_cache(0);
	make_cached(cache, memory, page);
	ck_assert_int_eq(close_range((unsigned)first, ~0u, 0), 0);
	for (int round = 0; round < 3; round++) {
		ck_assert_int_ge(open("/dev/null", O_RDONLY), 0);
		replace_pages(memory, page);
		ck_assert(!is_hit(cache, memory, page));
	}
}
