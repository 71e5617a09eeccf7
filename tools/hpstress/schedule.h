/* Takes the job through every pattern, group size and message size of its plan. */
#pragma once

#include "tools/hpstress/job.h"
#include "tools/hpstress/options.h"

/* How many cases @plan has in this job. A case is a pattern, a group size and a size. */
int schedule_count(const struct plan *plan);

/*
 * Collective. On rank 0, appends every rank's rows to @profile, and sets @cases_not_run
 * to what the time limit left out.
 */
enum job_status schedule_run(const struct plan *plan, json_t *profile,
			     int *cases_not_run);
