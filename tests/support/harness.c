/* Runs the tests that registered themselves, and reports them as TAP. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/support/harness.h"

/* Only a hang should reach this, even under emulation. */
enum { TIMEOUT_SECONDS = 120 };

static Suite *suite;
static uint64_t seed;

void harness_add(const TTest *test, int rounds)
{
	TCase *tcase = tcase_create(test->name);

	if (!suite)
		suite = suite_create(program_invocation_short_name);
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_add_loop_test(tcase, test, 0, rounds);
	suite_add_tcase(suite, tcase);
}

uint64_t harness_seed(void)
{
	return seed;
}

uint64_t harness_random(uint64_t *state)
{
	*state = *state * 6364136223846793005u + 1442695040888963407u;
	return (*state ^ *state >> 32) * 0x9e3779b97f4a7c15u >> 8;
}

/* Returns 1 for a failure. */
static int report(int number, TestResult *result)
{
	const char *name = tr_tcname(result);
	const char *message = tr_msg(result);

	if (tr_rtype(result) == CK_PASS) {
		printf("ok %d - %s\n", number, name);
		return 0;
	}
	if (strncmp(message, "SKIP ", 5) == 0) {
		printf("ok %d - %s # %s\n", number, name, message);
		return 0;
	}
	printf("not ok %d - %s\n# %s:%d: %s (TEST_SEED=%" PRIu64 ")\n", number, name,
	       tr_lfile(result), tr_lno(result), message, seed);
	return 1;
}

int main(void)
{
	const char *given = getenv("TEST_SEED");
	SRunner *runner = srunner_create(suite);
	TestResult **results;
	int failures = 0;

	seed = given ? strtoull(given, NULL, 0) : (uint64_t)time(NULL);
	srunner_run_all(runner, CK_SILENT);
	results = srunner_results(runner);
	printf("1..%d\n", srunner_ntests_run(runner));
	for (int i = 0; i < srunner_ntests_run(runner); i++)
		failures += report(i + 1, results[i]);
	free(results);
	srunner_free(runner);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
