/* When the batches run out, neighbours merge, so any run takes the same memory. */
#include <string.h>

#include "tools/hpstress/sampler.h"

enum { HALF = MAX_SAMPLES / 2 };

void sampler_add(struct sampler *sampler, double time)
{
	if (sampler->rounds >> sampler->doublings == MAX_SAMPLES) {
		for (size_t i = 0; i < HALF; i++)
			sampler->sums[i] =
				sampler->sums[2 * i] + sampler->sums[2 * i + 1];
		memset(sampler->sums + HALF, 0, HALF * sizeof(double));
		sampler->doublings++;
	}
	sampler->sums[sampler->rounds++ >> sampler->doublings] += time;
}

size_t sampler_read(const struct sampler *sampler, double samples[MAX_SAMPLES])
{
	size_t count = sampler->rounds >> sampler->doublings;

	for (size_t i = 0; i < count; i++)
		samples[i] = sampler->sums[i] / (double)(1u << sampler->doublings);
	return count;
}
