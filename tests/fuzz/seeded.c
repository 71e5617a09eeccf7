/* See seeded.h. */
#include "tests/fuzz/seeded.h"
#include "tests/fuzz/model.h"
#include "tests/support/harness.h"

enum { LONGEST_INPUT = 1024 };

void fuzz_from_seed(uint64_t seed, unsigned inputs)
{
	uint8_t input[LONGEST_INPUT];

	while (inputs--) {
		size_t size = harness_random(&seed) % sizeof(input);

		for (size_t i = 0; i < size; i++)
			input[i] = (uint8_t)harness_random(&seed);
		LLVMFuzzerTestOneInput(input, size);
	}
}
