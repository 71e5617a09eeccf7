/* Linked with old-bug.c, to see that the fuzzer notices. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/fuzz/seeded.h"
#include "tests/support/harness.h"

enum { INPUTS = 100 };

TEST(fuzzer_finds_a_count_that_a_delete_does_not_lower)
{
	FILE *complaints = tmpfile();
	char text[1024] = "";
	int status;
	pid_t child;

	ck_assert_ptr_nonnull(complaints);
	child = fork();
	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		dup2(fileno(complaints), STDERR_FILENO);
		fuzz_from_seed(harness_seed(), INPUTS);
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
	ck_assert_int_gt(pread(fileno(complaints), text, sizeof(text) - 1, 0), 0);
	/* Under a tight limit, a get may run out of room before the step's check. */
	ck_assert_msg(strstr(text, "the count of bytes is wrong") ||
			      strstr(text, "no room to pin"),
		      "%s", text);
	fclose(complaints);
}
