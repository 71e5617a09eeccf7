/* Both ends of a worker. Its last line of output is its figure, or why it has none. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/worker.h"

enum { EXIT_UNAVAILABLE = 77, TIME_LIMIT_SECONDS = 20 };

/* A quick run goes through the same code with loads no larger than these. */
enum { QUICK_COUNT = 128, QUICK_SIZE = 256 * 1024, QUICK_THREADS = 4 };

/* _exit(): other threads may be inside a peer whose destructors exit() would run. */
__attribute__((format(printf, 2, 0))) static _Noreturn void
end(int status, const char *format, va_list arguments)
{
	vdprintf(STDOUT_FILENO, format, arguments);
	dprintf(STDOUT_FILENO, "\n");
	_exit(status);
}

void unavailable(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	end(EXIT_UNAVAILABLE, format, arguments);
}

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	end(EXIT_FAILURE, format, arguments);
}

void *must_allocate(size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);

	if (!memory)
		unavailable("out of memory");
	return memory;
}

char *must_map(void *address, size_t length)
{
	int flags =
		MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
	void *memory = mmap(address, length, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (memory == MAP_FAILED)
		unavailable("cannot map %zu bytes: %s", length, strerror(errno));
	return memory;
}

/*
 * UCX patches mmap() and its kin as soon as it is loaded. So only a second program, which
 * is this one with "-ucx" after its name, links it.
 */
static bool needs_other_program(const struct contender *contender)
{
#if defined(HAVE_UCX) && !defined(LINKED_TO_UCX)
	return contender->cache == CACHE_UCX || contender->watch == HUGEPIN_WATCH_HOOKS;
#else
	(void)contender;
	return false;
#endif
}

static _Noreturn void become_worker(const struct row *row,
				    const struct contender *contender,
				    const struct settings *settings)
{
	char self[PATH_MAX] = "", program[PATH_MAX + 8], seed[32], window[32];

	/* A pause for other threads after each patch: there are none yet. */
	setenv("UCX_MEM_BISTRO_GRACE_DURATION", "0", 0);
	for (const char *const *setting = contender->environment; *setting; setting++)
		putenv((char *)*setting);

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		fail("/proc/self/exe: %s", strerror(errno));
	snprintf(program, sizeof(program), "%s%s", self,
		 needs_other_program(contender) ? "-ucx" : "");
	snprintf(seed, sizeof(seed), "%" PRIu64, settings->seed);
	snprintf(window, sizeof(window), "%u", settings->window_ms);
	execl(program, program, "--sample", contender->name, "--seed", seed, "--window",
	      window, row->name, settings->quick ? "--quick" : NULL, NULL);
	fail("cannot start %s: %s", program, strerror(errno));
}

void worker_main(const struct row *row, const struct contender *contender,
		 const struct settings *settings)
{
	struct job job = {
		.contender = contender,
		.load = *row->load,
		.seed = settings->seed,
		.window = settings->window_ms * 1e6,
		.quick = settings->quick,
	};

	if (needs_other_program(contender))
		become_worker(row, contender, settings);

	job.load.threads = MAX(job.load.threads, 1);
	if (job.quick) {
		job.load.count = MIN(job.load.count, QUICK_COUNT);
		job.load.size = MIN(job.load.size, QUICK_SIZE);
		job.load.threads = MIN(job.load.threads, QUICK_THREADS);
		job.load.idle_threads = MIN(job.load.idle_threads, QUICK_THREADS);
	}

	alarm(TIME_LIMIT_SECONDS + settings->window_ms / 500 +
	      (row->family->on_request ? (unsigned)job.load.count : 0));
	dprintf(STDOUT_FILENO, "%.9g\n", row->family->measure(&job));
}

static void read_last_line(FILE *input, char *last, size_t size)
{
	char *line = NULL;
	size_t capacity = 0;

	while (getline(&line, &capacity, input) >= 0)
		snprintf(last, size, "%.*s", (int)strcspn(line, "\n"), line);
	free(line);
}

static void interpret(int status, struct sample *sample)
{
	char *rest;

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
		sample->status = SAMPLE_TOO_SLOW;
		snprintf(sample->reason, sizeof(sample->reason), "did not finish in %d s",
			 TIME_LIMIT_SECONDS);
	} else if (WIFSIGNALED(status)) {
		snprintf(sample->reason, sizeof(sample->reason), "%s",
			 strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status) == EXIT_UNAVAILABLE) {
		sample->status = SAMPLE_UNAVAILABLE;
	} else if (WEXITSTATUS(status) == EXIT_SUCCESS) {
		sample->value = strtod(sample->reason, &rest);
		if (rest != sample->reason && !*rest)
			sample->status = SAMPLE_TAKEN;
	}
}

void worker_run(const struct row *row, const struct contender *contender,
		const struct settings *settings, struct sample *sample)
{
	int ends[2], status;
	FILE *input;
	pid_t child;

	*sample = (struct sample){ .status = SAMPLE_FAILED };
	if (pipe2(ends, O_CLOEXEC) < 0)
		fail("pipe: %s", strerror(errno));
	child = fork();
	if (child < 0)
		fail("fork: %s", strerror(errno));
	if (child == 0) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		become_worker(row, contender, settings);
	}

	close(ends[1]);
	input = fdopen(ends[0], "r");
	if (!input)
		fail("fdopen: %s", strerror(errno));
	read_last_line(input, sample->reason, sizeof(sample->reason));
	fclose(input);
	if (waitpid(child, &status, 0) < 0)
		fail("waitpid: %s", strerror(errno));
	interpret(status, sample);
}
