/* Recognises launchers by what they put in the environment. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/hpstress/launcher.h"

const char *launcher_name(void)
{
	/* In order: an mpirun inside a Slurm job passes Slurm's variables on. */
	static const struct {
		const char *variable, *launcher;
	} clues[] = {
		{ "OMPI_COMM_WORLD_SIZE", "mpirun" },
		{ "MPI_LOCALNRANKS", "mpirun" },
		{ "SLURM_STEP_ID", "srun" },
		{ "PMIX_RANK", "unknown" },
		{ "PMI_RANK", "unknown" },
		{ "ALPS_APP_PE", "unknown" },
	};

	for (size_t i = 0; i < sizeof(clues) / sizeof(clues[0]); i++) {
		if (getenv(clues[i].variable))
			return clues[i].launcher;
	}
	return "none";
}

static bool stderr_is_terminal(pid_t process)
{
	char link[64], target[16] = "";

	(void)snprintf(link, sizeof(link), "/proc/%d/fd/2", (int)process);
	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       (strstr(target, "/dev/pts/") == target ||
		strstr(target, "/dev/tty") == target);
}

/* The parent process, or its own parent if it is MPICH's go-between. */
static pid_t launcher_process(void)
{
	static const char proxy[] = "(hydra_pmi_proxy) ";
	char path[64], status[64] = "";
	const char *name;
	FILE *file;

	(void)snprintf(path, sizeof(path), "/proc/%d/stat", (int)getppid());
	file = fopen(path, "re");
	if (!file)
		return getppid();
	name = fgets(status, sizeof(status), file) ? strstr(status, proxy) : NULL;
	(void)fclose(file);
	/* One letter for its state lies between the name and the parent. */
	return name ? (pid_t)strtol(name + strlen(proxy) + 1, NULL, 10) : getppid();
}

bool launcher_has_terminal(void)
{
	/* mpirun gives its ranks a pipe, and copies from that to its own stderr. */
	if (strcmp(launcher_name(), "mpirun") == 0)
		return stderr_is_terminal(launcher_process());
	return isatty(STDERR_FILENO);
}
