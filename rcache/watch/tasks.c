/*
 * Grace periods, from what /proc says of the process's threads. A thread that has had its
 * discard event read neither sleeps interruptibly nor computes much before it takes the
 * lock under which it drops the pages. So it is past that point once it is seen asleep,
 * is gone, or has used a good deal of CPU time.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

#define TASKS "/proc/self/task"

/* Far more than the few microseconds needed, since interrupts are charged to a thread. */
enum { ENOUGH_CPU_NS = 20 * 1000 * 1000 };

/*
 * Processes that share our memory can discard it too. A slot is 0, a pid, or STARTING.
 * With an unknown sharer, no grace period can begin.
 */
enum { STARTING = -1 };
static _Atomic pid_t sharers[64];
static atomic_bool too_many_sharers;

_Atomic pid_t *hp_tasks_expect_sharer(void)
{
	for (size_t i = 0; i < HP_COUNT(sharers); i++) {
		pid_t pid = sharers[i];
		bool is_free = !pid || (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH);

		if (is_free &&
		    atomic_compare_exchange_strong(&sharers[i], &pid, STARTING))
			return &sharers[i];
	}
	too_many_sharers = true;
	return NULL;
}

/* Stops at an error. */
static int each_task(int (*visit)(void *context, pid_t tid), void *context)
{
	DIR *directory = opendir(TASKS);
	const struct dirent *entry;
	int err = 0;

	if (!directory)
		return -errno;
	while (!err && (entry = readdir(directory)))
		err = visit(context, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(directory);
	return err;
}

static int add_to_digest(void *context, pid_t tid)
{
	uint64_t *digest = context;

	*digest = *digest * UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)tid;
	return 0;
}

uint64_t hp_task_digest(void)
{
	uint64_t digest = 0;

	each_task(add_to_digest, &digest);
	return digest;
}

unsigned hp_task_count(void)
{
	struct stat status;

	return stat(TASKS, &status) == 0 ? (unsigned)status.st_nlink - 2 : 0;
}

static bool may_be_in_call(pid_t tid)
{
	char path[64], text[128];
	const char *name_end;
	ssize_t length;
	int fd;

	if (tid == gettid() || tid == hp_monitor_tid())
		return false;
	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", tid, tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno != ENOENT && errno != ESRCH;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[MAX(length, 0)] = '\0';
	/* "tid (name) state": asleep, stopped, a zombie or dead. */
	name_end = strrchr(text, ')');
	return !name_end || strnlen(name_end, 3) < 3 || !strchr("STZX", name_end[2]);
}

static uint64_t cpu_time_ns(pid_t tid)
{
	/* The kernel's encoding of a thread's scheduler clock. */
	clockid_t clock = (clockid_t)(~(unsigned)tid << 3 | 6);
	uint64_t used = hp_clock_ns(clock);

	/* Of another process, only the whole can be asked. */
	if (!used && clock_getcpuclockid(tid, &clock) == 0)
		used = hp_clock_ns(clock);
	return used;
}

void hp_grace_abandon(struct hp_grace *grace)
{
	free(grace->tasks);
	*grace = (struct hp_grace){ 0 };
}

static int add_task(void *context, pid_t tid)
{
	struct hp_grace *grace = context;
	struct hp_task *tasks;

	if (tid <= 0 || !may_be_in_call(tid))
		return 0;
	tasks = reallocarray(grace->tasks, grace->count + 1, sizeof(*tasks));
	if (!tasks)
		return -ENOMEM;
	tasks[grace->count++] = (struct hp_task){ tid, cpu_time_ns(tid) };
	grace->tasks = tasks;
	return 0;
}

int hp_grace_begin(struct hp_grace *grace)
{
	int err = too_many_sharers ? -EAGAIN : each_task(add_task, grace);

	for (size_t i = 0; !err && i < HP_COUNT(sharers); i++) {
		pid_t pid = sharers[i];

		err = pid == STARTING ? -EAGAIN : add_task(grace, pid);
	}
	if (err)
		hp_grace_abandon(grace);
	return err;
}

bool hp_grace_is_over(struct hp_grace *grace)
{
	for (size_t i = grace->count; i-- > 0;) {
		const struct hp_task *task = &grace->tasks[i];

		if (cpu_time_ns(task->tid) >= task->cpu_ns + ENOUGH_CPU_NS ||
		    !may_be_in_call(task->tid))
			grace->tasks[i] = grace->tasks[--grace->count];
	}
	if (grace->count)
		return false;
	hp_grace_abandon(grace);
	return true;
}
