/*
 * Starts and stops the watch. Its monitor thread moves events from the kernel to the log,
 * and never allocates, frees or locks, since a thread that unmaps waits until it reads.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

enum { FENCE_ROUNDS = 100, SELF_TEST_TIMEOUT_MS = 10000 };

/*
 * HEIR_* are a pipe that tells whether a child may have UFFD. It is opened before that
 * and closed after it, in children too.
 */
enum { UFFD, QUERY, STOP, HEIR_READ, HEIR_WRITE, DESCRIPTORS };

/* @lock guards all of it. The rest is constant while the threads run, but for atomics. */
struct monitor {
	pthread_mutex_t lock;
	atomic_size_t users;
	atomic_bool owns_fds;
	pthread_t monitor_thread;
	_Atomic pid_t monitor_tid;
	atomic_bool inherited;
	atomic_int start_error; /* set before @test_page is unmapped */
	void *test_page;
};

static void *_Atomic monitor_slot;

/*
 * Outside the monitor, for a child to close. They are set after an open and cleared
 * before a close, so that fork() needs no lock of ours, which a handler of the program's
 * could be waiting for. In a child of _Fork() they are leftovers, until @owns_fds is set.
 */
static atomic_int fds[DESCRIPTORS];
static HP_FAST_TLS bool forking_with_fds;

static struct monitor *the_monitor(void)
{
	return monitor_slot;
}

bool hp_monitor_is_running(void)
{
	return the_monitor() && the_monitor()->users;
}

int hp_monitor_uffd(void)
{
	return hp_log_signal()->uffd;
}

int hp_monitor_query(void)
{
	return fds[QUERY];
}

pid_t hp_monitor_tid(void)
{
	return the_monitor()->monitor_tid;
}

bool hp_watch_fence_patiently(void)
{
	int uffd = hp_monitor_uffd();
	int err = hp_fence(uffd);

	for (unsigned round = 0; err == -EAGAIN && round < FENCE_ROUNDS; round++) {
		hp_pause(round);
		err = hp_fence(uffd);
	}
	hp_alone_recount_sometimes();
	return !err;
}

static void close_one(size_t which)
{
	int fd = atomic_exchange(&fds[which], -1);

	if (fd >= 0)
		close(fd);
}

static void log_event(void *context, struct hp_range range, enum hp_event event)
{
	(void)context;
	hp_log_append(range, event);
}

static void pump(int uffd)
{
	hp_log_begin_batch();
	hp_uffd_read(uffd, log_event, NULL);
	hp_log_end_batch();
}

static void drain(int uffd)
{
	pump(uffd);
	for (unsigned round = 0; hp_fence(uffd) == -EAGAIN; round++) {
		hp_pause(round);
		pump(uffd);
	}
}

/* With copies of its own, the thread gets events even if the program closes all. */
static int keep_only(unsigned one, unsigned other)
{
	unsigned low = MIN(one, other), high = MAX(one, other);

	if (close_range(high + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) < 0)
		return -errno;
	if (low > 0)
		close_range(0, low - 1, 0);
	if (low + 1 < high)
		close_range(low + 1, high - 1, 0);
	return 0;
}

static bool unregister_mapping(void *uffd, const struct hp_mapping *mapping)
{
	if (hp_may_unregister(mapping))
		hp_uffd_unregister(*(int *)uffd, mapping->range);
	return false;
}

static void *run_monitor(void *unused)
{
	struct monitor *monitor = the_monitor();
	int uffd = fds[UFFD];
	struct pollfd polled[] = { { .fd = uffd, .events = POLLIN },
				   { .fd = fds[STOP], .events = POLLIN } };

	monitor->monitor_tid = gettid();
	monitor->start_error = keep_only((unsigned)uffd, (unsigned)polled[1].fd);
	/* The other half of test_fence(). A bare call keeps others' hooks away. */
	syscall(SYS_munmap, monitor->test_page, getpagesize());
	if (monitor->start_error)
		return unused;

	while (!polled[1].revents) {
		if (poll(polled, HP_COUNT(polled), -1) > 0 && polled[0].revents)
			pump(uffd);
	}
	/* A child's copy keeps the watch alive, and our unmaps would wait for ever. */
	if (monitor->inherited) {
		hp_mappings_each(unregister_mapping, &uffd);
		drain(uffd);
	}
	/* Now, since a thread's exit discards its stack, which may be watched. */
	syscall(SYS_close, uffd);
	return unused;
}

int hp_start_watch_thread(pthread_t *thread, void *(*run)(void *), const char *name)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!err)
		pthread_setname_np(*thread, name);
	return err;
}

/* No document promises the fence, so see it work: the monitor is unmapping a page. */
static int test_fence(int uffd)
{
	struct pollfd polled = { .fd = uffd, .events = POLLIN };
	int ready, during;

	do
		ready = poll(&polled, 1, SELF_TEST_TIMEOUT_MS);
	while (ready < 0 && errno == EINTR);
	during = hp_fence(uffd);
	drain(uffd);
	return ready == 1 && during == -EAGAIN ? 0 : -ENOTSUP;
}

static void close_all(void)
{
	for (size_t i = 0; i < DESCRIPTORS; i++)
		close_one(i);
}

static int open_all(struct monitor *monitor)
{
	int heir[2], uffd;

	for (size_t i = 0; i < DESCRIPTORS; i++)
		fds[i] = -1;
	monitor->owns_fds = true;
	if (pipe2(heir, O_CLOEXEC) < 0)
		return -errno;
	fds[HEIR_READ] = heir[0];
	fds[HEIR_WRITE] = heir[1];
	fds[STOP] = eventfd(0, EFD_CLOEXEC);
	if (fds[STOP] < 0)
		return -errno;
	uffd = hp_uffd_open();
	if (uffd < 0)
		return uffd;
	fds[UFFD] = hp_log_signal()->uffd = uffd;
	fds[QUERY] = hp_mappings_open_query();
	return hp_fence(uffd);
}

static void stop_monitor_thread(struct monitor *monitor)
{
	struct pollfd heirs = { .fd = fds[HEIR_READ], .events = POLLIN };

	close_one(UFFD);
	close_one(HEIR_WRITE);
	monitor->inherited = poll(&heirs, 1, 0) != 1;
	/* If the program closed it, the thread cannot be told, and must go on reading. */
	if (eventfd_write(fds[STOP], 1) == 0)
		pthread_join(monitor->monitor_thread, NULL);
	else
		pthread_detach(monitor->monitor_thread);
}

static int start_monitor_thread(struct monitor *monitor)
{
	size_t page_size = (size_t)getpagesize();
	void *page = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int uffd = fds[UFFD];
	int err;

	if (page == MAP_FAILED)
		return -errno;
	monitor->test_page = page;
	err = hp_uffd_register(uffd, hp_range_at((uintptr_t)page, page_size));
	if (!err)
		err = hp_start_watch_thread(&monitor->monitor_thread, run_monitor,
					    "hugepin-watch");
	if (err) {
		hp_uffd_unregister(uffd, hp_range_at((uintptr_t)page, page_size));
		munmap(page, page_size);
		return err;
	}
	err = test_fence(uffd);
	if (!err)
		err = monitor->start_error;
	if (err)
		stop_monitor_thread(monitor);
	return err;
}

static int start(struct monitor *monitor, void (*reap)(void))
{
	int err = open_all(monitor);

	if (!err)
		err = hp_admit_start();
	if (!err)
		err = start_monitor_thread(monitor);
	if (err)
		goto close_descriptors;
	err = hp_reaper_start(reap);
	if (err)
		goto stop_monitor;
	hp_alone_recount();
	return 0;

stop_monitor:
	stop_monitor_thread(monitor);
close_descriptors:
	close_all();
	return err;
}

static void stop(struct monitor *monitor)
{
	hp_alone_end(false);
	hp_reaper_stop();
	hp_admit_stop();
	hp_unwatch_stop();
	stop_monitor_thread(monitor);
	close_all();
}

static void before_fork(void)
{
	forking_with_fds = the_monitor()->owns_fds;
	hp_loads_before_fork();
}

static void after_fork_in_child(void)
{
	/* Otherwise UFFD was being opened or closed, and the child may have it. */
	if (forking_with_fds && fds[UFFD] >= 0)
		close_all();
}

static void handle_forks(void)
{
	pthread_atfork(before_fork, hp_loads_after_fork, after_fork_in_child);
}

int hp_watch_start(void (*reap)(void))
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct monitor *monitor = hp_process_state(&monitor_slot, sizeof(*monitor));
	int err;

	if (!monitor)
		return -ENOMEM;
	/* Unlocked: these take the loader's lock, and a constructor may call us. */
	err = monitor->users ? 0 : hp_intercept_start();
	if (err)
		return err;
	hp_alone_find_counter();
	pthread_once(&once, handle_forks);

	pthread_mutex_lock(&monitor->lock);
	if (!monitor->users)
		err = start(monitor, reap);
	if (!err)
		monitor->users++;
	pthread_mutex_unlock(&monitor->lock);
	return err;
}

void hp_watch_stop(void)
{
	struct monitor *monitor = the_monitor();

	pthread_mutex_lock(&monitor->lock);
	if (--monitor->users == 0)
		stop(monitor);
	pthread_mutex_unlock(&monitor->lock);
}
