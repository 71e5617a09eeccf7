/* Words the shell commands that lift a limit. Nothing here runs one. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/hpinfo/hpinfo.h"

static const char *sudo(const struct machine *machine)
{
	return machine->sysroot || geteuid() != 0 ? "sudo " : "";
}

char *write_command(const struct machine *machine, uint64_t value, const char *directory,
		    const char *file)
{
	char *path = format("%s/%s", directory, file), *word = shell_word(path);
	char *command = format("echo %" PRIu64 " | %stee %s", value, sudo(machine), word);

	free(word);
	free(path);
	return command;
}

char *pool_command(const struct machine *machine, uint64_t page_size, int node,
		   uint64_t total)
{
	char directory[64] = "/sys/kernel/mm", file[64];

	if (node != HUGEPIN_ALL_NODES)
		snprintf(directory, sizeof(directory), "/sys/devices/system/node/node%d",
			 node);
	snprintf(file, sizeof(file), "hugepages/hugepages-%" PRIu64 "kB/nr_hugepages",
		 page_size >> 10);
	return write_command(machine, total, directory, file);
}

static bool is_set(const struct machine *machine, const char *path)
{
	char *full = format("%s%s", machine->sysroot ? machine->sysroot : "", path);
	FILE *file = fopen(full, "re");
	bool set = file && fgetc(file) > ' ';

	if (file)
		fclose(file);
	free(full);
	return set;
}

/* Every version 2 cpuset on the way up that names nodes, or else the version 1 cpuset. */
static char *cpuset_files(const struct machine *machine)
{
	char *directory = format("%s", machine->info.cgroup ? machine->info.cgroup : "");
	char *words = format("%s", "");

	for (char *end = strchr(directory, '\0');
	     end && machine->info.cgroup_version == 2; end = strrchr(directory, '/')) {
		char *path, *word, *longer;

		*end = '\0';
		path = format("%s/cpuset.mems", directory);
		word = shell_word(path);
		longer = is_set(machine, path) ? format(" %s%s", word, words) :
						 format("%s", words);
		free(words);
		words = longer;
		free(word);
		free(path);
	}
	free(directory);
	if (*words)
		return words;
	free(words);
	return format(" \"/sys/fs/cgroup/cpuset$(cat /proc/self/cpuset)/cpuset.mems\"");
}

char *cpuset_command(const struct machine *machine)
{
	char *files = cpuset_files(machine);
	char *command = format("%stee%s </sys/devices/system/node/has_memory",
			       sudo(machine), files);

	free(files);
	return command;
}

/* A remount cannot change a quota. A mount on top loses no file and can be undone. */
char *mount_command(const struct machine *machine, const struct hugepin_mount *mount,
		    const struct verdict *verdict)
{
	char *word = shell_word(mount->path), *command;

	if (mount->state == HUGEPIN_MOUNT_DENIED)
		command = format("%schmod 1777 %s", sudo(machine), word);
	else
		command = format("%smount -t hugetlbfs -o X-mount.mkdir,mode=1777,"
				 "pagesize=%" PRIu64 "K,size=%" PRIu64 "K none %s",
				 sudo(machine), verdict->page_size >> 10,
				 verdict->bytes >> 10, word);
	free(word);
	return command;
}

char *memlock_command(const struct machine *machine, uint64_t bytes)
{
	if (bytes <= machine->info.max_locked_hard)
		return format("ulimit -S -l %" PRIu64, bytes >> 10);
	return format("%sprlimit --pid $$ --memlock=%" PRIu64, sudo(machine), bytes);
}
