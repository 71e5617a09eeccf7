/* Summaries and comparisons of timing samples. The same samples give the same result. */
#pragma once

#include <stddef.h>

/* An estimate, and its 95% confidence interval. */
struct stats_estimate {
	double value, low, high;
};

/* Samples beyond the quartiles by 1.5 (mild) or 3 (severe) interquartile ranges. */
struct stats_outliers {
	size_t low_severe, low_mild, high_mild, high_severe;
};

struct stats_summary {
	size_t count;
	struct stats_estimate median; /* one sample has no interval: its ends are NaN */
	struct stats_outliers outliers; /* counted, never dropped */
};

/* Returns 0, -ENOMEM, or -EINVAL for no samples or one that is not finite. */
int stats_summarize(const double *samples, size_t count, struct stats_summary *summary);

size_t stats_outlier_count(const struct stats_summary *summary);

enum stats_verdict { STATS_UNCHANGED, STATS_FASTER, STATS_SLOWER };

struct stats_change {
	struct stats_estimate ratio; /* the median after, over the median before */
	enum stats_verdict verdict; /* a change needs the whole interval 2% away from 1 */
};

/* As above, and -EINVAL also unless every sample in @before is above zero. */
int stats_compare(const double *before, size_t before_count, const double *after,
		  size_t after_count, struct stats_change *change);

/* "unchanged", "faster" or "slower". */
const char *stats_verdict_name(enum stats_verdict verdict);
