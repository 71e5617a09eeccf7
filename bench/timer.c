/* The clock is read between batches, which grow until reading it costs nothing. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "bench/timer.h"
#include "bench/worker.h"

/* In nanoseconds. */
static const double long_batch = 50e3, shortest_turn = 200e3, longest_warm_up = 1e9;

enum { STACK_SIZE = 256 * 1024 };

struct runner {
	const struct timed_loop *loop;
	pthread_barrier_t *start_line;
	pthread_t thread;
	unsigned index;
	bool bind;
	double turn, start, end;
	size_t operations;
};

double timer_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

pthread_t must_start_thread(void *(*body)(void *argument), void *argument)
{
	pthread_attr_t attr;
	pthread_t thread;
	int err;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_SIZE);
	err = pthread_create(&thread, &attr, body, argument);
	pthread_attr_destroy(&attr);
	if (err)
		unavailable("cannot start a thread: %s", strerror(err));
	return thread;
}

/* What the process was given: read once, before any thread is bound. */
static cpu_set_t processors;

__attribute__((constructor)) static void read_processors(void)
{
	if (sched_getaffinity(0, sizeof(processors), &processors) < 0)
		fail("cannot read the list of processors");
}

void bind_to_processor(unsigned index)
{
	unsigned skip = index % (unsigned)CPU_COUNT(&processors);
	size_t processor = 0;
	cpu_set_t one;

	if (CPU_COUNT(&processors) < 2)
		unavailable("needs two processors");
	while (!CPU_ISSET(processor, &processors) || skip-- > 0)
		processor++;

	CPU_ZERO(&one);
	CPU_SET(processor, &one);
	if (sched_setaffinity(0, sizeof(one), &one) < 0)
		unavailable("cannot bind a thread to processor %zu", processor);
}

/* Runs until @limit operations are done or @duration has passed. */
static void run_batches(struct runner *runner, size_t limit, double duration)
{
	const struct timed_loop *loop = runner->loop;
	void *context = (char *)loop->contexts + runner->index * loop->context_size;
	double start = timer_now(), now = start;
	size_t batch = 1, done = 0;

	while (done < limit && now - start < duration) {
		double before = now;

		loop->run(context, batch);
		done += batch;
		now = timer_now();
		if (now - before < long_batch)
			batch *= 2;
	}
	runner->start = start;
	runner->end = now;
	runner->operations = done;
}

static void *run(void *argument)
{
	struct runner *runner = argument;

	if (runner->bind)
		bind_to_processor(runner->index);
	run_batches(runner, runner->loop->warm_up, longest_warm_up);
	pthread_barrier_wait(runner->start_line);
	run_batches(runner, SIZE_MAX, runner->turn);
	/* What a thread does as it exits is not part of the others' time. */
	pthread_barrier_wait(runner->start_line);
	return NULL;
}

double timer_repeat(const struct job *job, const struct timed_loop *loop)
{
	unsigned threads = job->load.threads;
	unsigned at_once = MIN(threads, (unsigned)CPU_COUNT(&processors));
	struct runner *runners = must_allocate(threads, sizeof(*runners));
	double start, end = 0, operations = 0;
	pthread_barrier_t start_line;

	pthread_barrier_init(&start_line, NULL, threads);
	for (unsigned i = 0; i < threads; i++) {
		runners[i] = (struct runner){
			.loop = loop,
			.start_line = &start_line,
			.index = i,
			.bind = threads > 1,
			.turn = MAX(job->window * at_once / threads, shortest_turn),
		};
		if (i > 0)
			runners[i].thread = must_start_thread(run, &runners[i]);
	}
	run(&runners[0]);

	start = runners[0].start;
	for (unsigned i = 0; i < threads; i++) {
		if (i > 0)
			pthread_join(runners[i].thread, NULL);
		start = MIN(start, runners[i].start);
		end = MAX(end, runners[i].end);
		operations += (double)runners[i].operations;
	}
	pthread_barrier_destroy(&start_line);
	free(runners);
	return (end - start) * at_once / operations;
}
