/* A quick, seeded run of the cache's fuzzer. A broken rule is named on stderr. */
#include "tests/fuzz/seeded.h"
#include "tests/support/harness.h"

enum { ROUNDS = 4, INPUTS = 75 };

LOOP_TEST(cache_agrees_with_its_model, ROUNDS)
{
	fuzz_from_seed(harness_seed() * ROUNDS + (unsigned)_i, INPUTS);
}
