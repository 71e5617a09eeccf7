/* Takes one sample in a process of its own. */
#pragma once

#include "bench/bench.h"

enum sample_status { SAMPLE_TAKEN, SAMPLE_UNAVAILABLE, SAMPLE_TOO_SLOW, SAMPLE_FAILED };

struct sample {
	enum sample_status status;
	double value;
	char reason[256]; /* why there is no value */
};

/* Runs `hpbench --sample`, and waits for it. */
void worker_run(const struct row *row, const struct contender *contender,
		const struct settings *settings, struct sample *sample);

/* The other end: measures in this process, and prints the figure. */
void worker_main(const struct row *row, const struct contender *contender,
		 const struct settings *settings);

/* These end the worker: this machine cannot run the row, or something is wrong. */
_Noreturn void unavailable(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Fails if @err, the result of the library's @call, is an error. */
static inline void must(int err, const char *call)
{
	if (__builtin_expect(err < 0, 0))
		fail("%s: %s", call, hugepin_last_error());
}

/* Zeroed memory, which lasts as long as the worker. */
void *must_allocate(size_t count, size_t size);

/* Private anonymous memory at @address, or anywhere if that is NULL. */
char *must_map(void *address, size_t length);
