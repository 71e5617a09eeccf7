/* Summaries and comparisons of samples. */
#include <errno.h>
#include <math.h>

#include "tests/support/harness.h"
#include "tools/stats/stats.h"

enum { COUNT = 101 };

/* Uniform, within a tenth of @median. */
static void scatter(double *samples, double median, uint64_t *random)
{
	for (size_t i = 0; i < COUNT; i++)
		samples[i] =
			median * (0.9 + (double)(harness_random(random) % 2001) / 1e4);
}

TEST(summary_of_known_samples)
{
	const double samples[] = { 9, 1, 4, 2 };
	struct stats_summary summary;

	ck_assert_int_eq(stats_summarize(samples, 4, &summary), 0);
	ck_assert_double_eq(summary.median.value, 3);
}
END_TEST

/* The rank of a resample's median is binomial: 50, give or take 1.96 * sqrt(101) / 2. */
TEST(interval_agrees_with_the_binomial_one)
{
	struct stats_summary summary;
	double samples[COUNT];

	for (size_t i = 0; i < COUNT; i++)
		samples[i] = (double)(i * 37 % COUNT);
	ck_assert_int_eq(stats_summarize(samples, COUNT, &summary), 0);
	ck_assert_double_eq(summary.median.value, 50);
	ck_assert_double_eq_tol(summary.median.low, 40, 1.1);
	ck_assert_double_eq_tol(summary.median.high, 60, 1.1);
}
END_TEST

TEST(one_sample_claims_no_interval_and_no_change)
{
	const double fast = 1, slow = 100;
	struct stats_summary summary;
	struct stats_change change;

	ck_assert_int_eq(stats_summarize(&fast, 1, &summary), 0);
	ck_assert_double_eq(summary.median.value, 1);
	ck_assert_double_nan(summary.median.low);
	ck_assert_int_eq(stats_compare(&fast, 1, &slow, 1, &change), 0);
	ck_assert_int_eq(change.verdict, STATS_UNCHANGED);
}
END_TEST

TEST(outliers_are_classed_by_tukeys_fences)
{
	/* The quartiles are 100 and 110, so the fences are 70, 85, 125 and 140. */
	const double samples[] = { 69,	70,  84,  85,  100, 100, 100, 105, 105, 105,
				   105, 105, 110, 110, 125, 126, 141, 999, 110 };
	struct stats_summary summary;

	ck_assert_int_eq(stats_summarize(samples, 19, &summary), 0);
	ck_assert_uint_eq(summary.outliers.low_severe, 1);
	ck_assert_uint_eq(summary.outliers.low_mild, 2);
	ck_assert_uint_eq(summary.outliers.high_mild, 1);
	ck_assert_uint_eq(summary.outliers.high_severe, 2);
	ck_assert_uint_eq(stats_outlier_count(&summary), 6);
}
END_TEST

TEST(unusable_samples_are_refused)
{
	const double samples[] = { 1, 0, NAN };
	struct stats_summary summary;
	struct stats_change change;

	ck_assert_int_eq(stats_summarize(samples, 0, &summary), -EINVAL);
	ck_assert_int_eq(stats_summarize(samples, 3, &summary), -EINVAL);
	ck_assert_int_eq(stats_compare(samples, 2, samples, 1, &change), -EINVAL);
}
END_TEST

TEST(only_a_change_beyond_the_noise_is_reported)
{
	const double factors[] = { 0.5, 1.01, 2 };
	const char *const verdicts[] = { "faster", "unchanged", "slower" };
	double before[COUNT], after[COUNT];
	uint64_t random = harness_seed();
	struct stats_change change;

	scatter(before, 40, &random);
	for (size_t f = 0; f < 3; f++) {
		for (size_t i = 0; i < COUNT; i++)
			after[i] = before[i] * factors[f];
		ck_assert_int_eq(stats_compare(before, COUNT, after, COUNT, &change), 0);
		ck_assert_double_eq_tol(change.ratio.value, factors[f], 1e-9);
		ck_assert_double_lt(change.ratio.low, factors[f]);
		ck_assert_double_gt(change.ratio.high, factors[f]);
		ck_assert_str_eq(stats_verdict_name(change.verdict), verdicts[f]);
	}
}
END_TEST
