/* Memory that a fork wipes, cancellation, the clock and pauses. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "common/process.h"

enum { YIELDING_ROUNDS = 100, PAUSE_US = 50 };

void *hp_process_state(void *_Atomic *slot, size_t size)
{
	void *existing = *slot;
	void *state;

	if (existing)
		return existing;
	state = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	if (state == MAP_FAILED)
		return NULL;
	if (madvise(state, size, MADV_WIPEONFORK) == 0 &&
	    atomic_compare_exchange_strong(slot, &existing, state))
		return state;
	munmap(state, size);
	return existing;
}

int hp_forbid_cancel(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

void hp_allow_cancel(int state)
{
	pthread_setcancelstate(state, NULL);
}

uint64_t hp_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t hp_now_ns(void)
{
	return hp_clock_ns(CLOCK_MONOTONIC);
}

void hp_sleep_us(long microseconds)
{
	int cancel = hp_forbid_cancel();

	nanosleep(&(struct timespec){ .tv_nsec = microseconds * 1000 }, NULL);
	hp_allow_cancel(cancel);
}

void hp_pause(unsigned round)
{
	/* A yield alone never lets a thread of lower priority run. */
	if (round < YIELDING_ROUNDS)
		sched_yield();
	else
		hp_sleep_us(PAUSE_US);
}
