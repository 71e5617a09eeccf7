/* What a cache costs calls that have nothing to do with it. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/buffers.h"
#include "bench/timer.h"
#include "bench/work.h"

enum { LIVE_BLOCKS = 64, SIZES = 4096 };

/*
 * Unmaps count buffers of size bytes. The kernel joins neighbouring mappings, so if they
 * were there when another was registered, they are part of a mapping that is watched.
 */
static double time_munmap(const struct job *job, bool beside)
{
	size_t count = job->load.count, size = job->load.size;
	char **others = must_allocate(count, sizeof(*others));
	struct subject subject;
	char *registered;
	double time;

	subject_open(&subject, job, NULL);
	/* First, whatever the cache maps for itself. */
	subject_use(&subject, must_map(NULL, size), size);
	registered = must_map(NULL, size);
	registered[0] = 1;
	if (!beside)
		subject_use(&subject, registered, size);
	for (size_t i = 0; i < count; i++) {
		others[i] = must_map(NULL, size);
		others[i][0] = 1;
	}
	if (beside)
		subject_use(&subject, registered, size);

	time = timer_now();
	for (size_t i = 0; i < count; i++)
		munmap(others[i], size);
	time = timer_now() - time;
	free(others);
	return time / (double)count;
}

double work_munmap_apart(const struct job *job)
{
	return time_munmap(job, false);
}

double work_munmap_beside(const struct job *job)
{
	return time_munmap(job, true);
}

struct heap_user {
	struct subject subject;
	size_t sizes[SIZES], next;
	char *blocks[LIVE_BLOCKS];
};

static void free_and_malloc(void *context, size_t count)
{
	struct heap_user *user = context;

	for (; count > 0; count--, user->next++) {
		char **block = &user->blocks[user->next % LIVE_BLOCKS];

		free(*block);
		*block = subject_alloc(&user->subject, user->sizes[user->next % SIZES]);
		**block = 1;
	}
}

/* Blocks of up to size bytes come and go in a heap that holds one registered buffer. */
double work_free(const struct job *job)
{
	static struct heap_user user;
	const struct timed_loop loop = { free_and_malloc, &user, 0, SIZES };

	subject_open(&user.subject, job, NULL);
	user.blocks[0] = subject_alloc(&user.subject, KIB);
	subject_use(&user.subject, user.blocks[0], KIB);
	user.blocks[0] = NULL;
	for (size_t i = 0; i < SIZES; i++)
		user.sizes[i] = 1 + subject_random(&user.subject, job->load.size);
	return timer_repeat(job, &loop);
}

static void fork_and_wait(void *context, size_t count)
{
	(void)context;
	while (count-- > 0) {
		pid_t child = fork();

		if (child == 0)
			_exit(EXIT_SUCCESS);
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			fail("fork: %s", strerror(errno));
	}
}

double work_fork(const struct job *job)
{
	struct subject subject;
	const struct timed_loop loop = { fork_and_wait, &subject, 0, 0 };
	struct buffers buffers;

	subject_open(&subject, job, NULL);
	buffers = buffers_create(&subject);
	buffers_use(&subject, &buffers);
	free(buffers.each);
	return timer_repeat(job, &loop);
}
