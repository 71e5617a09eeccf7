/* Repeats an operation for a job's window, on one thread or on several. */
#pragma once

#include <pthread.h>

#include "bench/bench.h"

/* Nanoseconds since some fixed moment. */
double timer_now(void);

struct timed_loop {
	void (*run)(void *context, size_t count); /* does @count more operations */
	void *contexts; /* an array, with one for each of the job's threads */
	size_t context_size;
	size_t warm_up; /* operations that each thread does first, untimed */
};

/*
 * The mean nanoseconds of an operation, as a thread with a processor to itself sees it.
 * The caller is the first thread, so a job with one thread starts none.
 */
double timer_repeat(const struct job *job, const struct timed_loop *loop);

pthread_t must_start_thread(void *(*body)(void *argument), void *argument);

/* Binds the calling thread to the process's @index-th processor, counting round. */
void bind_to_processor(unsigned index);
