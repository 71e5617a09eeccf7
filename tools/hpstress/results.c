/* Prints the header and the timing tables, and writes the output files. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <hugepin.h>

#include "tools/hpstress/job.h"
#include "tools/hpstress/profile.h"
#include "tools/hpstress/results.h"
#include "tools/hpstress/table.h"
#include "tools/stats/baseline.h"
#include "tools/stats/file.h"
#include "tools/stats/report.h"

static const struct column timing_columns[] = {
	{ "#bytes", "bytes", 10, 0 },
	{ "#repetitions", "repetitions", 12, 0 },
	{ "t_min[usec]", "t_min", 11, 2 },
	{ "t_max[usec]", "t_max", 11, 2 },
	{ "t_avg[usec]", "t_avg", 11, 2 },
	{ "Mbytes/sec", "mbytes_per_second", 10, 2 },
	{ "median", "median", 9, 2 },
	{ "95%low", "median_low", 9, 2 },
	{ "95%high", "median_high", 9, 2 },
	{ "outliers", "outliers", 8, 0 },
	{ "ratio", "baseline_ratio", 6, 2 },
	{ "verdict", "verdict", 9, 0 },
	{ 0 },
};

static const struct column node_columns[] = {
	{ "#node", "node", -20, 0 },	{ "rank", "rank", 5, 0 },
	{ "figure", "figure", -26, 0 }, { "of", "of", -12, 0 },
	{ "value", "value", 12, 3 },	{ 0 },
};

static const struct options *options;
static json_t *header, *timings, *old_baseline, *new_baseline;
static bool needs_heading;

static void fail_on_path(const char *option, const char *path, int err)
{
	if (err)
		job_fail(JOB_ERROR, "--%s: '%s': %s", option, path,
			 baseline_strerror(err));
}

static void check_outputs(void)
{
	const char *const names[] = { "csv", "json", "save-baseline" };
	const char *const paths[] = { options->csv, options->json,
				      options->save_baseline };

	for (size_t i = 0; i < sizeof(paths) / sizeof(paths[0]); i++) {
		if (!paths[i])
			continue;
		fail_on_path(names[i], paths[i], file_check_writable(paths[i]));
		for (size_t j = 0; j < i; j++) {
			if (paths[j] && strcmp(paths[i], paths[j]) == 0)
				job_fail(JOB_ERROR, "--%s and --%s both name '%s'",
					 names[j], names[i], paths[i]);
		}
	}
}

void results_open(const struct options *chosen)
{
	options = chosen;
	timings = job_need(json_array());
	new_baseline = job_need(baseline_new());
	check_outputs();
	if (options->baseline)
		fail_on_path("baseline", options->baseline,
			     baseline_load(options->baseline, &old_baseline));
}

void results_close(void)
{
	json_decref(header);
	json_decref(timings);
	json_decref(old_baseline);
	json_decref(new_baseline);
}

/* The first line of the library's account of itself, which can run to pages. */
static json_t *mpi_library(void)
{
	char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
	int length;

	MPI_Get_library_version(text, &length);
	text[strcspn(text, ",\n")] = '\0';
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return report_text(text[0] ? text : "unknown");
}

void results_print_header(const char *launcher)
{
	const struct plan *plan = &options->plan;
	int major = 0, minor = 0;
	const char *key;
	json_t *value;

	MPI_Get_version(&major, &minor);
	header = job_need(json_pack(
		"{ss so so ss si si ss ss sb sb si so}", "hpstress", hugepin_version(), //
		"mpi_library", mpi_library(), //
		"mpi_standard", json_sprintf("%d.%d", major, minor), //
		"launcher", launcher, "ranks", job.size, "threads", plan->threads, //
		"memory", memory_names[plan->memory], //
		"buffers", buffers_names[plan->buffers], //
		"unaligned", plan->unaligned, "multi", plan->multi, "warmup",
		plan->warmup,
		/* As text: many readers of JSON would round a number this large. */
		"seed", json_sprintf("%" PRIu64, plan->seed)));
	json_object_foreach(header, key, value) {
		printf("# %-13s ", key);
		if (json_is_string(value))
			puts(json_string_value(value));
		else if (json_is_integer(value))
			printf("%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
		else
			puts(json_is_true(value) ? "yes" : "no");
	}
	(void)fflush(stdout);
}

void results_print_phase(const struct phase *phase)
{
	int waiting = job.size - phase->ranks * phase->groups;

	printf("\n# Benchmarking %s\n# #processes = %d", phase->pattern->name,
	       phase->ranks);
	if (phase->groups > 1)
		printf(", in each of %d groups", phase->groups);
	if (waiting)
		printf("; %d more waiting", waiting);
	putchar('\n');
	(void)fflush(stdout);
	needs_heading = true;
}

static int add_statistics(json_t *row, const char *name,
			  const struct measurement *measured)
{
	const double *samples = measured->samples;
	size_t count = measured->sample_count;
	struct stats_summary summary;
	struct stats_change change;
	int err = stats_summarize(samples, count, &summary);

	if (!err)
		err = report_add_summary(row, &summary);
	if (!err && options->save_baseline)
		err = baseline_add(new_baseline, name, samples, count);
	if (!err && old_baseline) {
		bool compared =
			!baseline_compare(old_baseline, name, samples, count, &change);

		err = report_add_change(row, compared ? &change : NULL);
	}
	if (!err)
		json_object_set_new(
			row, "outliers",
			json_integer((json_int_t)stats_outlier_count(&summary)));
	return err;
}

void results_add(const struct phase *phase, int bytes, const struct measurement *measured)
{
	const struct pattern *pattern = phase->pattern;
	double moved = pattern->throughput ? (double)pattern->throughput * bytes : NAN;
	json_t *row =
		json_pack("{ss si si si si sf sf sf so}", "pattern", pattern->name,
			  "ranks", phase->ranks, "groups", phase->groups, //
			  "bytes", bytes, "repetitions", measured->repetitions, //
			  "t_min", measured->t_min, "t_max", measured->t_max, //
			  "t_avg", measured->t_avg, //
			  "mbytes_per_second", report_number(moved / measured->t_max));
	char name[64];
	int err;

	row_append(timings, row);
	(void)snprintf(name, sizeof(name), "%s/%d/%d", pattern->name, phase->ranks,
		       bytes);
	err = add_statistics(row, name, measured);
	if (err)
		job_abort("cannot summarize the samples", -err);
	if (needs_heading)
		table_print_heading(timing_columns, row);
	needs_heading = false;
	table_print_row(timing_columns, row);
}

static void write_files(const json_t *document)
{
	if (options->csv)
		fail_on_path("csv", options->csv,
			     report_write_csv(options->csv, timings));
	if (options->json)
		fail_on_path("json", options->json,
			     report_write_json(options->json, document));
	if (options->save_baseline)
		fail_on_path("save-baseline", options->save_baseline,
			     report_write_json(options->save_baseline, new_baseline));
}

void results_finish(json_t *profile, json_t *nodes, int cases_not_run)
{
	json_t *document =
		job_need(json_pack("{sO sO sO sO si}", "run", header, //
				   "timings", timings, "profile", profile, //
				   "nodes", nodes, "cases_not_run", cases_not_run));

	profile_print(profile);
	table_print("Nodes", node_columns, nodes);
	printf("\n# Every byte was right in %zu case%s.\n", json_array_size(timings),
	       json_array_size(timings) == 1 ? "" : "s");
	if (cases_not_run)
		printf("# The time limit left %d more not run.\n", cases_not_run);
	if (fflush(stdout) || ferror(stdout))
		job_fail(JOB_ERROR, "cannot write to the standard output");
	write_files(document);
	json_decref(document);
}
