/* The thread that does what the monitor may not: it has caches unpin what was freed. */
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

enum {
	/* Lets a burst of unmaps finish, and a busy program unpin for itself. */
	DELAY_NS = 5 * 1000 * 1000,
	ORPHAN_CHECK_SECONDS = 1,
};

/* Set anew by each start, under the monitor's lock. Only the last two change after. */
static struct {
	pthread_t thread;
	void (*reap)(void);
	sigset_t creators_mask;
	atomic_bool stopping;
	sem_t hurry; /* cuts the delay short */
} reaper;

/* libc ends a process with its last thread, and our two must not prevent that. */
static void exit_if_orphaned(void)
{
	if (hp_libc_thread_count() != HP_LONE_COUNT - 1)
		return;
	pthread_sigmask(SIG_SETMASK, &reaper.creators_mask, NULL);
	exit(EXIT_SUCCESS);
}

static void delay(void)
{
	const uint64_t second = 1000000000, end = hp_now_ns() + DELAY_NS;

	sem_clockwait(&reaper.hurry, CLOCK_MONOTONIC,
		      &(struct timespec){ (time_t)(end / second), (long)(end % second) });
}

static void *run(void *unused)
{
	while (!reaper.stopping) {
		if (!hp_log_wait_for_wake(ORPHAN_CHECK_SECONDS)) {
			exit_if_orphaned();
			continue;
		}
		delay();
		hp_log_rearm_wake();
		hp_alone_toggle_reaping();
		reaper.reap();
		hp_alone_toggle_reaping();
	}
	return unused;
}

int hp_reaper_start(void (*reap)(void))
{
	reaper.reap = reap;
	reaper.stopping = false;
	sem_init(&reaper.hurry, 0, 0);
	pthread_sigmask(SIG_BLOCK, NULL, &reaper.creators_mask);
	return hp_start_watch_thread(&reaper.thread, run, "hugepin-reap");
}

void hp_reaper_stop(void)
{
	reaper.stopping = true;
	sem_post(&reaper.hurry);
	hp_log_wake();
	pthread_join(reaper.thread, NULL);
}
