/* Work that another program does. It is looked for in PATH. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/timer.h"
#include "bench/work.h"
#include "bench/worker.h"

struct command {
	char *const *words;
	posix_spawn_file_actions_t silence;
	int spawn_error, status;
};

static void run_command(void *context, size_t count)
{
	struct command *command = context;
	pid_t child;

	while (count-- > 0 && !command->spawn_error && !command->status) {
		command->spawn_error =
			posix_spawnp(&child, command->words[0], &command->silence, NULL,
				     command->words, environ);
		if (!command->spawn_error)
			waitpid(child, &command->status, 0);
	}
}

static double time_command(const struct job *job, struct command *command)
{
	const struct timed_loop loop = { run_command, command, 0, 1 };

	posix_spawn_file_actions_init(&command->silence);
	posix_spawn_file_actions_addopen(&command->silence, STDOUT_FILENO, "/dev/null",
					 O_WRONLY, 0);
	return timer_repeat(job, &loop);
}

/* Apart from the timing, so that a caller can clean up first. */
static void check_command(const struct command *command)
{
	if (command->spawn_error)
		unavailable("cannot run %s: %s", command->words[0],
			    strerror(command->spawn_error));
	if (command->status)
		fail("%s failed", command->words[0]);
}

double work_command(const struct job *job)
{
	struct command command = { .words = (char *const *)job->contender->command };
	double time = time_command(job, &command);

	check_command(&command);
	return time;
}

static bool write_mounts(size_t count)
{
	FILE *table = mkdir("proc", 0700) == 0 ? fopen("proc/mounts", "we") : NULL;

	if (!table)
		return false;
	for (size_t i = 0; i < count; i++)
		fprintf(table, "none /mnt/%zu %s 0 0\n", i,
			i % 10 ? "tmpfs rw" : "hugetlbfs rw,pagesize=2M");
	return fclose(table) == 0;
}

/* Gives hpinfo a saved machine that has count mounts. */
double work_mount_table(const struct job *job)
{
	char root[] = P_tmpdir "/hpbench-XXXXXX";
	char *words[] = { (char *)job->contender->command[0], "--sysroot", root,
			  "--mounts", NULL };
	struct command command = { .words = words };
	double time = -1;

	if (!mkdtemp(root) || chdir(root) < 0)
		unavailable("%s: %s", root, strerror(errno));
	if (write_mounts(job->load.count))
		time = time_command(job, &command);
	unlink("proc/mounts");
	rmdir("proc");
	rmdir(root);

	if (time < 0)
		unavailable("cannot write a mount table in " P_tmpdir);
	check_command(&command);
	return time;
}

/* The script takes the worker's place: it is given the size, and prints the figure. */
double work_script(const struct job *job)
{
	const char *const *words = job->contender->command;
	char size[32];

	snprintf(size, sizeof(size), "%zu", job->load.size);
	execlp(words[0], words[0], words[1], size, NULL);
	unavailable("cannot run %s: %s", words[0], strerror(errno));
}
