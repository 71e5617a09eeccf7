/* hpstress's batching of round times. */
#include "tests/support/harness.h"
#include "tools/hpstress/sampler.h"

static const struct {
	int rounds, batch;
} cases[] = { { 1, 1 }, { 128, 1 }, { 129, 2 }, { 1000, 8 }, { 100000, 1024 } };

LOOP_TEST(samples_are_the_means_of_equal_batches, sizeof(cases) / sizeof(cases[0]))
{
	int rounds = cases[_i].rounds, batch = cases[_i].batch;
	struct sampler sampler = { 0 };
	double samples[MAX_SAMPLES];

	for (int round = 0; round < rounds; round++)
		sampler_add(&sampler, round);
	ck_assert_int_eq((int)sampler_read(&sampler, samples), rounds / batch);
	for (int i = 0; i < rounds / batch; i++)
		ck_assert_double_eq(samples[i], i * batch + (batch - 1) / 2.0);
}
