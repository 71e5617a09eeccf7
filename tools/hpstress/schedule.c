/* Forms the groups of each phase, shares out the time limit, and parks idle ranks. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tools/hpstress/measure.h"
#include "tools/hpstress/node.h"
#include "tools/hpstress/profile.h"
#include "tools/hpstress/progress.h"
#include "tools/hpstress/results.h"
#include "tools/hpstress/schedule.h"
#include "tools/hpstress/table.h"

static const double HEARTBEAT_SECONDS = 1;
static const struct timespec IDLE_NAP = { .tv_nsec = 1000000 };

struct run {
	struct profile whole;
	json_t *profile_rows;
	double deadline;
	int total, done; /* cases; only rank 0 takes part in all of them */
};

static double next_heartbeat;

static void heartbeat(double now)
{
	if (now < next_heartbeat)
		return;
	next_heartbeat = now + HEARTBEAT_SECONDS;
	node_sample();
	progress_show();
}

/* The group size after @ranks: 2, 4, 8 and so on, then the whole job, then 0. */
static int next_group_size(const struct phase *phase)
{
	int first = phase->plan->min_ranks ? phase->plan->min_ranks : 2;
	int next = phase->ranks ? 2 * phase->ranks : first;

	if (phase->pattern->pair)
		return !phase->ranks && job.size >= 2 ? 2 : 0;
	if (phase->ranks == job.size)
		return 0;
	return next < job.size ? next : job.size;
}

/* Lists the sizes that the phase runs, and returns how many there are. */
static int list_sizes(const struct phase *phase, int sizes[MAX_SIZES])
{
	int count = 0;

	if (!phase->pattern->send_slices) {
		sizes[0] = 0;
		return 1;
	}
	for (int i = 0; i < phase->plan->size_count; i++) {
		if (pattern_takes(phase->pattern, phase->ranks, phase->plan->sizes[i]))
			sizes[count++] = phase->plan->sizes[i];
	}
	return count;
}

/* Moves to the next phase. Start with one that has only its plan. */
static bool next_phase(struct phase *phase)
{
	if (!phase->pattern)
		phase->pattern = patterns;
	for (; phase->pattern < patterns + PATTERN_COUNT; phase->pattern++) {
		if (!(phase->plan->patterns >> (phase->pattern - patterns) & 1))
			continue;
		phase->ranks = next_group_size(phase);
		if (phase->ranks) {
			phase->groups = phase->plan->multi ? job.size / phase->ranks : 1;
			return true;
		}
	}
	return false;
}

int schedule_count(const struct plan *plan)
{
	struct phase phase = { .plan = plan };
	int sizes[MAX_SIZES], count = 0;

	while (next_phase(&phase))
		count += list_sizes(&phase, sizes);
	return count;
}

/* Rank 0's clock decides. The first case always runs. */
static bool time_is_up(const struct run *run, MPI_Comm ranks)
{
	int up = run->done && job_clock() > run->deadline;

	if (isfinite(run->deadline))
		MPI_Bcast(&up, 1, MPI_INT, 0, ranks);
	return up;
}

/* Each case may use an equal share of the time that is left. */
static double case_deadline(const struct run *run)
{
	double now = job_clock();

	return now + (run->deadline - now) / (run->total - run->done);
}

static void run_sizes(struct run *run, const struct phase *phase, json_t *rows)
{
	int sizes[MAX_SIZES], count = list_sizes(phase, sizes);
	struct profile profile = profile_start();
	char name[64];

	for (int i = 0; i < count && !time_is_up(run, phase->channels->active); i++) {
		struct measurement measured;
		bool succeeded;

		progress_begin(phase->pattern->name, phase->ranks, sizes[i], run->done,
			       run->total);
		succeeded = measure(phase, sizes[i], case_deadline(run), &measured);
		progress_clear();
		if (!succeeded)
			return;
		if (job.rank == 0)
			results_add(phase, sizes[i], &measured);
		free(measured.samples);
		profile_add(&profile, &measured);
		profile_add(&run->whole, &measured);
		run->done++;
	}
	(void)snprintf(name, sizeof(name), "%s/%d", phase->pattern->name, phase->ranks);
	row_append(rows, profile_row(&profile, name));
}

static void take_part(struct run *run, struct phase *phase, MPI_Comm active, json_t *rows)
{
	int threads = phase->plan->threads;

	phase->channels = job_need(calloc((size_t)threads, sizeof(*phase->channels)));
	for (int i = 0; i < threads; i++) {
		MPI_Comm_dup(active, &phase->channels[i].active);
		MPI_Comm_split(active, job.rank / phase->ranks, job.rank,
			       &phase->channels[i].group);
	}
	run_sizes(run, phase, rows);
	for (int i = 0; i < threads; i++) {
		MPI_Comm_free(&phase->channels[i].active);
		MPI_Comm_free(&phase->channels[i].group);
	}
	free(phase->channels);
}

/* A blocking barrier would spin, and take processor time from the ranks that work. */
static void wait_for_all(void)
{
	MPI_Request request;
	int arrived;

	MPI_Ibarrier(job.all, &request);
	while (MPI_Test(&request, &arrived, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
	       !arrived) {
		nanosleep(&IDLE_NAP, NULL);
		if (job.rank != 0)
			heartbeat(job_clock());
	}
}

/* Takes over @rows. */
static void gather_profile(struct run *run, json_t *rows)
{
	json_t *gathered = job_gather(rows);

	if (gathered)
		json_array_extend(run->profile_rows, gathered);
	json_decref(gathered);
}

static enum job_status run_phase(struct run *run, struct phase *phase)
{
	bool takes_part = job.rank < phase->ranks * phase->groups;
	json_t *rows = job_need(json_array());
	enum job_status status;
	MPI_Comm active;

	if (job.rank == 0)
		results_print_phase(phase);
	MPI_Comm_split(job.all, takes_part ? 0 : MPI_UNDEFINED, job.rank, &active);
	if (takes_part) {
		take_part(run, phase, active, rows);
		MPI_Comm_free(&active);
	}
	wait_for_all();
	status = job_agree();
	gather_profile(run, rows);
	return status;
}

enum job_status schedule_run(const struct plan *plan, json_t *profile, int *cases_not_run)
{
	struct phase phase = { .plan = plan, .heartbeat = heartbeat };
	double start = job_clock();
	struct run run = {
		.whole = profile_start(),
		.profile_rows = profile,
		.deadline = plan->time_limit > 0 ? start + plan->time_limit : INFINITY,
		.total = schedule_count(plan),
	};
	int sizes[MAX_SIZES];

	next_heartbeat = start + HEARTBEAT_SECONDS;
	while (next_phase(&phase) && !time_is_up(&run, job.all)) {
		enum job_status status =
			list_sizes(&phase, sizes) ? run_phase(&run, &phase) : JOB_OK;

		if (status)
			return status;
	}
	gather_profile(&run, job_need(json_pack("[o]", profile_row(&run.whole, "all"))));
	*cases_not_run = run.total - run.done;
	return JOB_OK;
}
