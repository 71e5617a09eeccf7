/* Gives trials their processes, and tells a crash or a hang from an outcome. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"

enum { HANG_SECONDS = 100, MOST_COLUMNS = 8 };

/* Runs trials for one column until it crashes or this program ends. */
struct worker {
	const struct column *column;
	pid_t pid;
	int socket;
};

struct request {
	const struct way *way;
	enum route by;
};

static enum outcome collect(pid_t child)
{
	int status;

	require(child > 0 && waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status))
		fprintf(stderr, "# %s\n", strsignal(WTERMSIG(status)));
	if (!WIFEXITED(status) || WEXITSTATUS(status) < OUTCOME_FRESH ||
	    WEXITSTATUS(status) > OUTCOME_STALE)
		return OUTCOME_BROKEN;
	return WEXITSTATUS(status);
}

/* An allocator has to be there from the start. No such way is routed. */
static void run_preloaded(const struct way *way, const struct column *column)
{
	require(setenv("LD_PRELOAD", way->preload, 1) == 0);
	/* Has mimalloc purge at once; the setting was renamed in 2.1. */
	require(setenv("MIMALLOC_DECOMMIT_DELAY", "0", 1) == 0);
	require(setenv("MIMALLOC_PURGE_DELAY", "0", 1) == 0);
	execl("/proc/self/exe", "hazard", "--trial", way->name, column->name, NULL);
	require(!"exec succeeds");
}

static enum outcome try_alone(struct request request, const struct column *column)
{
	pid_t child = fork();

	if (child == 0) {
		alarm(HANG_SECONDS);
		if (request.way->preload)
			run_preloaded(request.way, column);
		open_subject(request.way, column);
		route = request.by;
		_exit(run_trial(request.way));
	}
	return collect(child);
}

static _Noreturn void serve(int socket)
{
	struct request request;

	require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
	while (recv(socket, &request, sizeof(request), 0) == sizeof(request)) {
		enum outcome outcome;

		alarm(HANG_SECONDS);
		route = request.by;
		outcome = run_trial(request.way);
		alarm(0);
		send(socket, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	}
	_exit(EXIT_SUCCESS);
}

static struct worker *find_worker(const struct way *way, const struct column *column)
{
	static struct worker workers[MOST_COLUMNS];
	struct worker *worker = workers;
	int ends[2];

	while (worker->column && worker->column != column)
		worker++;
	if (worker->pid)
		return worker;

	require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0);
	*worker = (struct worker){ column, fork(), ends[0] };
	if (worker->pid == 0) {
		alarm(HANG_SECONDS);
		open_subject(way, column);
		serve(ends[1]);
	}
	close(ends[1]);
	return worker;
}

enum outcome try_way(const struct way *way, enum route by, const struct column *column,
		     bool alone)
{
	struct request request = { way, by };
	struct worker *worker;
	enum outcome outcome;

	if (alone)
		return try_alone(request, column);
	worker = find_worker(way, column);
	send(worker->socket, &request, sizeof(request), MSG_NOSIGNAL);
	if (recv(worker->socket, &outcome, sizeof(outcome), 0) == sizeof(outcome))
		return outcome;
	close(worker->socket);
	collect(worker->pid);
	worker->pid = 0;
	return OUTCOME_BROKEN;
}
