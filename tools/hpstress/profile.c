/* Adds up measurements into one row for a rank and a phase. */
#include <math.h>
#include <stdio.h>

#include "tools/hpstress/job.h"
#include "tools/hpstress/profile.h"
#include "tools/hpstress/table.h"
#include "tools/stats/report.h"

static const struct column columns[] = {
	{ "#phase", "phase", -18, 0 },
	{ "rank", "rank", 4, 0 },
	{ "compute", "compute_seconds", 9, 4 },
	{ "%", "compute_percent", 5, 1 },
	{ "neighbours", "neighbours_seconds", 10, 4 },
	{ "%", "neighbours_percent", 5, 1 },
	{ "global", "global_seconds", 9, 4 },
	{ "%", "global_percent", 5, 1 },
	{ "total", "total_seconds", 9, 4 },
	{ "hits", "hits", 8, 0 },
	{ "misses", "misses", 8, 0 },
	{ "pinned", "pinned_bytes", 10, 0 },
	{ 0 },
};

struct profile profile_start(void)
{
	return (struct profile){ .at_start = counters_read(), .most_pinned = NAN };
}

void profile_add(struct profile *profile, const struct measurement *measured)
{
	time_use_add(&profile->use, &measured->use);
	profile->most_pinned = fmax(profile->most_pinned, measured->pinned_bytes);
}

static void add_share(json_t *row, const char *name, double seconds,
		      const struct time_use *use)
{
	char key[32];

	if (!use->rounds)
		seconds = NAN;
	(void)snprintf(key, sizeof(key), "%s_seconds", name);
	json_object_set_new(row, key, report_number(seconds));
	(void)snprintf(key, sizeof(key), "%s_percent", name);
	json_object_set_new(row, key, report_number(100 * seconds / use->total));
}

json_t *profile_row(const struct profile *profile, const char *name)
{
	const struct time_use *use = &profile->use;
	struct cache_counters now = counters_read();
	json_t *row = job_need(json_pack(
		"{ss si sI so so so so}", "phase", name, "rank", job.rank, //
		"rounds", (json_int_t)use->rounds, //
		"hits", row_count(now.hits - profile->at_start.hits), //
		"misses", row_count(now.misses - profile->at_start.misses), //
		"pinned_bytes", row_count(profile->most_pinned), //
		"total_seconds", report_number(use->rounds ? use->total : NAN)));

	add_share(row, "compute", fmax(use->total - use->neighbours - use->global, 0),
		  use);
	add_share(row, "neighbours", use->neighbours, use);
	add_share(row, "global", use->global, use);
	return row;
}

void profile_print(const json_t *rows)
{
	table_print(
		"Seconds in each phase, without the first and last round of each size",
		columns, rows);
}
