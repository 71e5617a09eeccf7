/* Medians, percentile-bootstrap confidence intervals and Tukey's outlier fences. */
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tools/stats/random.h"
#include "tools/stats/stats.h"

enum { RESAMPLES = 2000 };

static const double CONFIDENCE = 0.95;
static const double NOISE = 0.02;

struct sample_set {
	size_t count;
	double *sorted;
	size_t *draws; /* how often the latest resample took each sample */
};

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static void set_release(struct sample_set *set)
{
	free(set->sorted);
	free(set->draws);
}

/* The set needs releasing after a failure too. */
static int set_init(struct sample_set *set, const double *samples, size_t count)
{
	*set = (struct sample_set){ .count = count };
	if (!count)
		return -EINVAL;
	set->sorted = calloc(count, sizeof(*set->sorted));
	set->draws = calloc(count, sizeof(*set->draws));
	if (!set->sorted || !set->draws)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		if (!isfinite(samples[i]))
			return -EINVAL;
		set->sorted[i] = samples[i];
	}
	qsort(set->sorted, count, sizeof(*set->sorted), compare_doubles);
	return 0;
}

static double quantile(const double *sorted, size_t count, double fraction)
{
	double position = fraction * (double)(count - 1);
	size_t below = (size_t)position;

	if (below + 1 >= count)
		return sorted[count - 1];
	return sorted[below] +
	       (position - (double)below) * (sorted[below + 1] - sorted[below]);
}

static double set_quantile(const struct sample_set *set, double fraction)
{
	return quantile(set->sorted, set->count, fraction);
}

static double nth_drawn(const struct sample_set *set, size_t n)
{
	size_t i = 0;

	for (size_t seen = set->draws[0]; seen <= n; seen += set->draws[i])
		i++;
	return set->sorted[i];
}

/* Counting the draws of sorted samples spares a sort for each resample. */
static double resample_median(struct sample_set *set, uint64_t *random)
{
	memset(set->draws, 0, set->count * sizeof(*set->draws));
	for (size_t i = 0; i < set->count; i++)
		set->draws[(random_next(random) >> 32) * set->count >> 32]++;
	return (nth_drawn(set, (set->count - 1) / 2) + nth_drawn(set, set->count / 2)) /
	       2;
}

/* Estimates the median of @set, over that of @divisor if there is one. */
static struct stats_estimate bootstrap(struct sample_set *set, struct sample_set *divisor)
{
	struct stats_estimate estimate = { set_quantile(set, 0.5), NAN, NAN };
	double results[RESAMPLES];
	uint64_t random = 0;

	if (divisor)
		estimate.value /= set_quantile(divisor, 0.5);
	if (set->count == 1 || (divisor && divisor->count == 1))
		return estimate;
	for (size_t i = 0; i < RESAMPLES; i++) {
		results[i] = resample_median(set, &random);
		if (divisor)
			results[i] /= resample_median(divisor, &random);
	}
	qsort(results, RESAMPLES, sizeof(*results), compare_doubles);
	estimate.low = quantile(results, RESAMPLES, (1 - CONFIDENCE) / 2);
	estimate.high = quantile(results, RESAMPLES, (1 + CONFIDENCE) / 2);
	return estimate;
}

static struct stats_outliers count_outliers(const struct sample_set *set)
{
	double first = set_quantile(set, 0.25), third = set_quantile(set, 0.75);
	double spread = third - first;
	struct stats_outliers outliers = { 0 };

	for (size_t i = 0; i < set->count; i++) {
		if (set->sorted[i] < first - 3 * spread)
			outliers.low_severe++;
		else if (set->sorted[i] < first - 1.5 * spread)
			outliers.low_mild++;
		else if (set->sorted[i] > third + 3 * spread)
			outliers.high_severe++;
		else if (set->sorted[i] > third + 1.5 * spread)
			outliers.high_mild++;
	}
	return outliers;
}

int stats_summarize(const double *samples, size_t count, struct stats_summary *summary)
{
	struct sample_set set;
	int err = set_init(&set, samples, count);

	if (!err) {
		*summary = (struct stats_summary){
			.count = count,
			.median = bootstrap(&set, NULL),
			.outliers = count_outliers(&set),
		};
	}
	set_release(&set);
	return err;
}

size_t stats_outlier_count(const struct stats_summary *summary)
{
	const struct stats_outliers *outliers = &summary->outliers;

	return outliers->low_severe + outliers->low_mild + outliers->high_mild +
	       outliers->high_severe;
}

static enum stats_verdict judge(const struct stats_estimate *ratio)
{
	if (ratio->low > 1 + NOISE)
		return STATS_SLOWER;
	return ratio->high < 1 - NOISE ? STATS_FASTER : STATS_UNCHANGED;
}

int stats_compare(const double *before, size_t before_count, const double *after,
		  size_t after_count, struct stats_change *change)
{
	struct sample_set earlier, later = { 0 };
	int err = set_init(&earlier, before, before_count);

	if (!err)
		err = earlier.sorted[0] > 0 ? set_init(&later, after, after_count) :
					      -EINVAL;
	if (!err) {
		change->ratio = bootstrap(&later, &earlier);
		change->verdict = judge(&change->ratio);
	}
	set_release(&earlier);
	set_release(&later);
	return err;
}

const char *stats_verdict_name(enum stats_verdict verdict)
{
	static const char *const names[] = { "unchanged", "faster", "slower" };

	return names[verdict];
}
