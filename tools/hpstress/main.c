/* hpstress: times MPI communication patterns, and verifies every byte that they carry. */
#include <stdio.h>
#include <string.h>

#include <hugepin.h>

#include "tools/hpstress/buffer.h"
#include "tools/hpstress/counters.h"
#include "tools/hpstress/job.h"
#include "tools/hpstress/launcher.h"
#include "tools/hpstress/node.h"
#include "tools/hpstress/options.h"
#include "tools/hpstress/progress.h"
#include "tools/hpstress/results.h"
#include "tools/hpstress/schedule.h"

static void print_about(const struct options *options)
{
	if (options->help)
		options_print_help();
	else
		printf("hpstress %s\n", hugepin_version());
}

/* The mistakes that only show once the job's size and thread level are known. */
static void check_plan(const struct plan *plan)
{
	if (plan->threads > 1 && job.thread_level < MPI_THREAD_MULTIPLE)
		job_fail(JOB_ERROR,
			 "--threads: this MPI library lacks MPI_THREAD_MULTIPLE");
	if (plan->min_ranks > job.size)
		job_fail(JOB_ERROR, "--min-ranks: the job has only %d", job.size);
	if (!schedule_count(plan))
		job_fail(JOB_ERROR,
			 "nothing to run: PingPong and PingPing need two ranks, "
			 "and reductions a size that is a multiple of 4");
}

static enum job_status run_and_report(const struct options *options, const char *launcher)
{
	json_t *profile = job_need(json_array()), *nodes;
	enum job_status status;
	int cases_not_run = 0;

	counters_open();
	node_open(options->sysroot);
	status = job_agree();
	if (!status && job.rank == 0)
		results_print_header(launcher);
	if (!status)
		status = schedule_run(&options->plan, profile, &cases_not_run);
	nodes = job_gather(node_close());
	if (!status && job.rank == 0)
		results_finish(profile, nodes, cases_not_run);
	json_decref(profile);
	json_decref(nodes);
	counters_close();
	return status ? status : job_agree();
}

static enum job_status run(struct options *options, const char *launcher)
{
	enum job_status status;

	MPI_Bcast(&options->plan, sizeof(options->plan), MPI_BYTE, 0, job.all);
	check_plan(&options->plan);
	if (job.rank == 0)
		results_open(options);
	buffers_open(&options->plan);
	status = job_agree();
	if (!status)
		status = run_and_report(options, launcher);
	buffers_close();
	results_close();
	return status;
}

int main(int argc, char **argv)
{
	const char *launcher = launcher_name();
	bool terminal = launcher_has_terminal(), about;
	enum job_status status = JOB_OK;
	struct options options;

	options_parse(argc, argv, &options);
	about = options.help || options.version;
	if (about && strcmp(launcher, "none") == 0) {
		print_about(&options);
		return JOB_OK;
	}

	/* Some transports serve only one thread, so ask for no more than is needed. */
	job_start(options.plan.threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
	if (job.size > 1 && strcmp(launcher, "none") == 0)
		launcher = "unknown";
	if (job.rank == 0 && (options.progress || terminal))
		progress_enable();
	if (!about)
		status = run(&options, launcher);
	else if (job.rank == 0)
		print_about(&options);
	job_finish();
	return (int)status;
}
