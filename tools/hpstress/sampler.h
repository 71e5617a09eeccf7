/* Turns any number of round times into a bounded number of equal batches. */
#pragma once

#include <stddef.h>

enum { MAX_SAMPLES = 128 };

/* Zeroed, it is empty. */
struct sampler {
	double sums[MAX_SAMPLES];
	size_t rounds;
	unsigned doublings; /* a batch has 1 << doublings rounds */
};

void sampler_add(struct sampler *sampler, double time);

/* Stores the mean of each full batch, and returns how many there are. */
size_t sampler_read(const struct sampler *sampler, double samples[MAX_SAMPLES]);
