/* Runs the rounds of one pattern at one size. */
#pragma once

#include "tools/hpstress/options.h"
#include "tools/hpstress/patterns.h"

/* A thread's own communicators. */
struct channel {
	MPI_Comm group; /* carries the pattern */
	MPI_Comm active; /* every rank of every group; keeps their rounds in step */
};

/* One pattern on groups of one size, as a rank that takes part sees it. */
struct phase {
	const struct plan *plan;
	const struct pattern *pattern;
	int ranks, groups;
	struct channel *channels; /* one for each thread */
	void (*heartbeat)(double now); /* called between rounds, on the main thread */
};

/* Where a rank's time went, in seconds. The rest of the total was spent computing. */
struct time_use {
	uint64_t rounds;
	double neighbours, global, total;
};

void time_use_add(struct time_use *sum, const struct time_use *part);

struct measurement {
	/* Over all active ranks, valid on rank 0. Times are microseconds a round. */
	int repetitions; /* of the thread that made the fewest */
	double t_min, t_max, t_avg;
	double *samples; /* the caller frees them */
	size_t sample_count;

	/* This rank's, summed over its threads, less their first and last rounds. */
	struct time_use use;
	double pinned_bytes; /* while the buffers were still there */
};

/*
 * Collective over the active ranks. Rank 0's @deadline, on job_clock(), cuts the rounds
 * short. Returns false on all of them if one failed: see job_agree().
 */
bool measure(const struct phase *phase, int bytes, double deadline,
	     struct measurement *result);
