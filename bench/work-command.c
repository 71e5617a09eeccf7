/* Times a program from start to exit. It is looked for in PATH. */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/timer.h"
#include "bench/work.h"
#include "bench/worker.h"

struct command {
	char *const *words;
	posix_spawn_file_actions_t silence;
};

static void run_command(void *context, size_t count)
{
	const struct command *command = context;

	while (count-- > 0) {
		pid_t child;
		int status,
			err = posix_spawnp(&child, command->words[0], &command->silence,
					   NULL, command->words, environ);

		if (err)
			unavailable("cannot run %s: %s", command->words[0],
				    strerror(err));
		if (waitpid(child, &status, 0) < 0 || status != 0)
			unavailable("%s fails on this machine", command->words[0]);
	}
}

double work_command(const struct job *job)
{
	struct command command = { .words = (char *const *)job->contender->command };
	const struct timed_loop loop = { run_command, &command, 0, 1 };

	posix_spawn_file_actions_init(&command.silence);
	posix_spawn_file_actions_addopen(&command.silence, STDOUT_FILENO, "/dev/null",
					 O_WRONLY, 0);
	return timer_repeat(job, &loop);
}
