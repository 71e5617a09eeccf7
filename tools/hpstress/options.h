/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_SIZES = 256 };

enum memory_source { MEMORY_MALLOC, MEMORY_MPI, MEMORY_POOL };
enum buffer_life { BUFFERS_REUSED, BUFFERS_FREED, BUFFERS_REMAPPED };

extern const char *const memory_names[];
extern const char *const buffers_names[];

/* What to run. It holds no pointer: every rank follows a copy of rank 0's. */
struct plan {
	uint64_t seed;
	uint32_t patterns; /* a bit for each of patterns[] */
	int sizes[MAX_SIZES];
	int size_count;
	int repetitions; /* 0: fewer as the size grows */
	int warmup, min_ranks, threads;
	double time_limit; /* seconds, or 0 */
	enum memory_source memory;
	enum buffer_life buffers;
	bool unaligned, multi;
};

struct options {
	struct plan plan;
	const char *csv, *json, *baseline, *save_baseline, *sysroot;
	bool progress, help, version;
};

/* Needs no MPI. A mistake goes to job_fail(). */
void options_parse(int argc, char **argv, struct options *options);

void options_print_help(void);
