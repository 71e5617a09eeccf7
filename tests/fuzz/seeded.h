/* Feeds the cache's fuzz target with random inputs, without libFuzzer. */
#pragma once

#include <stdint.h>

void fuzz_from_seed(uint64_t seed, unsigned inputs);
