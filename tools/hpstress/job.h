/* The MPI job as a whole: who we are, and how one rank's failure stops all of them. */
#pragma once

#include <jansson.h>
#include <mpi.h>
#include <stdbool.h>

enum job_status { JOB_OK, JOB_WRONG_DATA, JOB_ERROR }; /* also the exit status */

/* Set by job_start(), and constant after it. */
extern struct job {
	MPI_Comm all;
	int rank, size;
	int thread_level;
} job;

void job_start(int thread_level);
void job_finish(void);

/* Records this rank's first failure, for job_agree() to print. Any thread may call it. */
void job_fail(enum job_status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Whether this rank has failed. */
bool job_failed(void);

/*
 * Collective. Gives every rank the same status. The lowest rank that failed prints its
 * message, so that a thousand ranks with one mistake make one line.
 */
enum job_status job_agree(void);

/* Ends the job from one rank, when the others can no longer be told. */
_Noreturn void job_abort(const char *what, int error);

/* Passes on a small allocation, or ends the job if it failed. */
void *job_need(void *allocation);

/* Collective. Frees each rank's array, and gives rank 0 all their elements in order. */
json_t *job_gather(json_t *rows);

/* Seconds on a clock that never steps. */
double job_clock(void);
