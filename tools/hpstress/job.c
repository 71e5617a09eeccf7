/* Starting, failing and gathering across the job. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tools/hpstress/job.h"
#include "tools/stats/text.h"

struct job job;

/* The thread that sets the status writes the message. It is read after the join. */
static _Atomic int own_status;
static char message[PATH_MAX + 256];

void job_start(int thread_level)
{
	MPI_Init_thread(NULL, NULL, thread_level, &job.thread_level);
	MPI_Comm_dup(MPI_COMM_WORLD, &job.all);
	MPI_Comm_rank(job.all, &job.rank);
	MPI_Comm_size(job.all, &job.size);
	/* MPI_Alloc_mem() reports to these. Errors on job.all and its kin stay fatal. */
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

void job_finish(void)
{
	MPI_Comm_free(&job.all);
	MPI_Finalize();
}

void job_fail(enum job_status status, const char *format, ...)
{
	int none = JOB_OK;
	va_list arguments;

	if (!atomic_compare_exchange_strong(&own_status, &none, (int)status))
		return;
	va_start(arguments, format);
	(void)vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
}

bool job_failed(void)
{
	return own_status != JOB_OK;
}

enum job_status job_agree(void)
{
	int speaker = job_failed() ? job.rank : job.size;
	int status = own_status;

	MPI_Allreduce(MPI_IN_PLACE, &speaker, 1, MPI_INT, MPI_MIN, job.all);
	if (speaker == job.size)
		return JOB_OK;
	if (speaker == job.rank) {
		char *printable = job_need(text_printable(message));

		(void)fprintf(stderr, "hpstress: %s\n", printable);
		free(printable);
	}
	MPI_Bcast(&status, 1, MPI_INT, speaker, job.all);
	return (enum job_status)status;
}

void job_abort(const char *what, int error)
{
	(void)fprintf(stderr, "hpstress: rank %d: %s: %s\n", job.rank, what,
		      strerror(error));
	MPI_Abort(MPI_COMM_WORLD, JOB_ERROR);
	_Exit(JOB_ERROR);
}

void *job_need(void *allocation)
{
	if (!allocation)
		job_abort("cannot go on", ENOMEM);
	return allocation;
}

static void receive_rows(json_t *rows, int sender)
{
	MPI_Status status;
	json_t *received;
	char *text;
	int length;

	MPI_Probe(sender, 0, job.all, &status);
	MPI_Get_count(&status, MPI_CHAR, &length);
	text = job_need(malloc((size_t)length));
	MPI_Recv(text, length, MPI_CHAR, sender, 0, job.all, MPI_STATUS_IGNORE);
	received = json_loadb(text, (size_t)length, 0, NULL);
	if (json_array_extend(rows, received))
		job_fail(JOB_ERROR, "the figures of rank %d arrived damaged", sender);
	json_decref(received);
	free(text);
}

json_t *job_gather(json_t *rows)
{
	char *text;

	if (job.rank == 0) {
		for (int sender = 1; sender < job.size; sender++)
			receive_rows(rows, sender);
		return rows;
	}
	text = job_need(json_dumps(rows, JSON_COMPACT));
	MPI_Ssend(text, (int)strlen(text), MPI_CHAR, 0, 0, job.all);
	free(text);
	json_decref(rows);
	return NULL;
}

double job_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
