/* Builds the JSON document from which the table, CSV file and chart are made. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "bench/grdma-cache.h"
#include "bench/results.h"
#include "tools/stats/report.h"
#ifdef HAVE_UCX
#include "bench/ucx-cache.h"
#else
#define ucx_cache_version() NULL
#endif

static json_t *processor_name(void)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[256], name[128];
	bool found = false;

	while (file && !found && fgets(line, sizeof(line), file))
		found = sscanf(line, "model name : %127[^\n]", name) == 1;
	if (file)
		fclose(file);
	return report_text(found ? name : "an unnamed processor");
}

json_t *results_create(const struct settings *settings)
{
	struct utsname system;
	json_t *document;

	uname(&system);
	document = json_pack(
		"{ss ss? ss? so si so so si si sI sb s[]}", "hugepin", hugepin_version(),
		"ucx", ucx_cache_version(), "open_mpi", grdma_cache_version(),
		"processor", processor_name(), "processors",
		(int)sysconf(_SC_NPROCESSORS_ONLN), "architecture",
		report_text(system.machine), "kernel", report_text(system.release),
		"rounds", (int)settings->rounds, "window_ms", (int)settings->window_ms,
		"seed", (json_int_t)settings->seed, "quick", settings->quick, "results");
	if (!document)
		fail("out of memory");
	return document;
}

/* All NaN for a contender that has no figure. */
static struct stats_summary summarize(const struct series *series)
{
	struct stats_summary summary;

	if (stats_summarize(series->values, series->count, &summary) < 0)
		summary = (struct stats_summary){ .median = { NAN, NAN, NAN } };
	return summary;
}

/* The same contender's median at a tenth of @row's load, or NaN if that was not run. */
static double median_before(const json_t *results, const struct row *row,
			    const char *name)
{
	char wanted[sizeof(row->name)];
	const json_t *result;
	size_t index;

	snprintf(wanted, sizeof(wanted), "%s/%s", row->family->name, row->load[-1].label);
	json_array_foreach(results, index, result) {
		const json_t *median = json_object_get(result, "median");

		if (!strcmp(result_text(result, "row"), wanted) &&
		    !strcmp(result_text(result, "contender"), name) &&
		    json_is_number(median))
			return json_number_value(median);
	}
	return NAN;
}

/* @base is the peer's median, or ours at a tenth of the load. */
static void judge(json_t *result, const struct row *row, double median, double base)
{
	const struct target *target = &row->family->target;
	const char *peer = result_text(result, "peer"), *verdict;
	double achieved = median / base;
	json_t *wording;

	if (target->kind == TARGET_FASTER) {
		achieved = base / median;
		wording = json_sprintf("%gx %s", target->value, peer);
	} else if (target->kind == TARGET_WITHIN) {
		wording = json_sprintf("within %gx of %s", target->value, peer);
	} else if (target->kind == TARGET_ABOVE) {
		achieved = median - base;
		wording = json_sprintf("%s + %g %s", peer, target->value, row_unit(row));
	} else if (target->kind == TARGET_AT_MOST) {
		achieved = median;
		wording = json_sprintf("at most %g %s", target->value, row_unit(row));
	} else {
		wording = json_sprintf("grows at most %gx", target->value);
	}

	if (isnan(achieved))
		verdict = "n/a";
	else if (target->kind == TARGET_FASTER)
		verdict = achieved >= target->value ? "met" : "missed";
	else
		verdict = achieved <= target->value ? "met" : "missed";
	json_object_set_new(result, "target", wording);
	json_object_set_new(result, "achieved", report_number(achieved));
	json_object_set_new(result, "verdict", json_string(verdict));
}

/* The ratio is the peer's figure over ours: above 1, we are ahead. */
static void compare(json_t *result, const struct series *ours, const char *name,
		    const struct series *peer)
{
	struct stats_change change;

	if (stats_compare(ours->values, ours->count, peer->values, peer->count, &change) <
	    0)
		change.ratio = (struct stats_estimate){ NAN, NAN, NAN };
	json_object_set_new(result, "peer", json_string(name));
	json_object_set_new(result, "ratio", report_number(change.ratio.value));
	json_object_set_new(result, "ratio_low", report_number(change.ratio.low));
	json_object_set_new(result, "ratio_high", report_number(change.ratio.high));
}

void results_add(json_t *document, const struct row *row, const struct series *series)
{
	static const char *const statuses[] = {
		[SAMPLE_TAKEN] = "measured",
		[SAMPLE_UNAVAILABLE] = "n/a",
		[SAMPLE_TOO_SLOW] = "too slow",
		[SAMPLE_FAILED] = "failed",
	};
	json_t *results = json_object_get(document, "results");
	const struct contender *contender, *peer = row->family->peers[0];
	enum target_kind target = row->family->target.kind;
	size_t ours = row_our_count(row);

	for (size_t i = 0; (contender = row_contender(row, i)); i++) {
		struct stats_summary summary = summarize(&series[i]);
		const struct sample *last = &series[i].last;
		json_t *result = json_pack(
			"{ss ss ss sb ss so ss}", "row", row->name, "about",
			row->family->about, "contender", contender->name, "ours",
			i < ours, "status", statuses[last->status], "reason",
			report_text(last->status == SAMPLE_TAKEN ? "" : last->reason),
			"unit", row_unit(row));

		if (!result || report_add_summary(result, &summary) < 0)
			fail("out of memory");
		if (i < ours && peer)
			compare(result, &series[i], peer->name, &series[ours]);
		if (i < ours && target == TARGET_GROWTH && row->load->tenfold)
			judge(result, row, summary.median.value,
			      median_before(results, row, contender->name));
		else if (i < ours && target != TARGET_GROWTH && target != TARGET_NONE)
			judge(result, row, summary.median.value,
			      summarize(&series[ours]).median.value);
		json_array_append_new(results, result);
	}
}

const char *result_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}
