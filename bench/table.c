/* Prints the results for a terminal. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "bench/results.h"

#define COLUMNS "  %-13s %10s %-18s %6s %-14s %s"

struct cell {
	char text[96];
};

static double number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

/* Three digits, or all of those before the point. Nothing for NaN. */
static struct cell figure(double value, const char *suffix)
{
	int decimals = (fabs(value) < 100) + (fabs(value) < 10);
	struct cell cell = { "" };

	if (!isnan(value))
		snprintf(cell.text, sizeof(cell.text), "%.*f%s", decimals, value, suffix);
	return cell;
}

static struct cell interval(double low, double high)
{
	struct cell cell = { "" };

	if (!isnan(low))
		snprintf(cell.text, sizeof(cell.text), "(%.20s-%.20s)",
			 figure(low, "").text, figure(high, "").text);
	return cell;
}

void table_print_heading(const json_t *document)
{
	const char *ucx = result_text(document, "ucx"),
		   *mpi = result_text(document, "open_mpi");

	printf("libhugepin %s; %s; %s\n", result_text(document, "hugepin"),
	       *ucx ? ucx : "no UCX", *mpi ? mpi : "no Open MPI");
	printf("%.0f x %s (%s), Linux %s; rounds: %.0f, window: %.0f ms, seed: %.0f\n",
	       number(document, "processors"), result_text(document, "processor"),
	       result_text(document, "architecture"), result_text(document, "kernel"),
	       number(document, "rounds"), number(document, "window_ms"),
	       number(document, "seed"));
	if (json_is_true(json_object_get(document, "quick")))
		puts("A quick run: the loads are cut down, and the figures mean nothing.");
	puts("The ratio is the first peer's median over ours: above 1, we are ahead.\n");
	printf(COLUMNS "\n", "contender", "median", "(95% interval)", "ratio",
	       "(interval)", "target");
}

static void print_result(const json_t *result)
{
	const char *name = result_text(result, "contender"),
		   *unit = result_text(result, "unit");
	double median = number(result, "median"), scale = 1;
	char suffix[8];

	if (isnan(median)) {
		printf("  %-13s %10s %s\n", name, result_text(result, "status"),
		       result_text(result, "reason"));
		return;
	}

	if (!strcmp(unit, "ns") && median >= 1e3) {
		scale = median >= 1e6 ? 1e6 : 1e3;
		unit = median >= 1e6 ? "ms" : "us";
	}
	snprintf(suffix, sizeof(suffix), " %s", unit);
	printf(COLUMNS, name, figure(median / scale, suffix).text,
	       interval(number(result, "median_low") / scale,
			number(result, "median_high") / scale)
		       .text,
	       figure(number(result, "ratio"), "x").text,
	       interval(number(result, "ratio_low"), number(result, "ratio_high")).text,
	       result_text(result, "target"));
	if (json_object_get(result, "target"))
		printf(": %s%s", figure(number(result, "achieved"), ", ").text,
		       result_text(result, "verdict"));
	putchar('\n');
}

void table_print_row(const json_t *document, const struct row *row)
{
	const json_t *results = json_object_get(document, "results"), *result;
	size_t index;

	printf("%s: %s\n", row->name, row->family->about);
	json_array_foreach(results, index, result)
		if (!strcmp(result_text(result, "row"), row->name))
			print_result(result);
	fflush(stdout);
}

static size_t count_verdicts(const json_t *document, const char *verdict)
{
	const json_t *results = json_object_get(document, "results"), *result;
	size_t index, count = 0;

	json_array_foreach(results, index, result)
		count += strcmp(result_text(result, "verdict"), verdict) == 0;
	return count;
}

void table_print_totals(const json_t *document)
{
	printf("\nTargets: %zu met, %zu missed, %zu not judged.\n",
	       count_verdicts(document, "met"), count_verdicts(document, "missed"),
	       count_verdicts(document, "n/a"));
}
