/* The pool against general allocators, each with a registration cache behind it. */
#include <string.h>

#include "bench/subject.h"
#include "bench/timer.h"
#include "bench/work.h"

/* Powers of two. There are too many sizes for a branch predictor to learn. */
enum { SIZES = 32768, MAX_LIVE = 256 };

struct sender {
	struct subject *subject;
	uint32_t sizes[SIZES];
	void *live[MAX_LIVE];
	size_t live_mask, next;
	char padding[128]; /* keeps the next thread's sender off this line */
};

static void alloc_use_free(void *context, size_t count)
{
	struct sender *sender = context;
	struct subject *subject = sender->subject;
	size_t end = sender->next + count;

	for (size_t i = sender->next; i != end; i++) {
		void **slot = &sender->live[i & sender->live_mask];
		size_t size = sender->sizes[i % SIZES];

		subject_free(subject, *slot);
		*slot = subject_alloc(subject, size);
		subject_use(subject, *slot, size);
	}
	sender->next = end;
}

/* Each thread keeps count buffers, a power of two, of up to size bytes. */
double work_alloc(const struct job *job)
{
	struct sender *senders = must_allocate(job->load.threads, sizeof(*senders));
	const struct timed_loop loop = { alloc_use_free, senders, sizeof(*senders),
					 SIZES };
	struct subject subject;
	double time;

	subject_open(&subject, job, NULL);
	for (struct sender *sender = senders; sender < senders + job->load.threads;
	     sender++) {
		sender->subject = &subject;
		sender->live_mask = (job->load.count - 1) % MAX_LIVE;
		for (size_t i = 0; i < SIZES; i++)
			sender->sizes[i] =
				1 + (uint32_t)subject_random(&subject, job->load.size);
	}
	time = timer_repeat(job, &loop);
	free(senders);
	return time;
}

/* None of the count buffers is freed, so each has pages that were never used. */
double work_first_use(const struct job *job)
{
	size_t count = job->load.count, size = job->load.size;
	const struct subject_options options = { .real_pins = (count + 1) * size };
	void **buffers = must_allocate(count, sizeof(*buffers));
	struct subject subject;
	double time;

	subject_open(&subject, job, &options);
	time = timer_now();
	for (size_t i = 0; i < count; i++) {
		buffers[i] = subject_alloc(&subject, size);
		subject_use(&subject, buffers[i], size);
	}
	time = timer_now() - time;
	free(buffers);
	return time / (double)count;
}

/* A buffer grows count times by size bytes. The new part is written, and all sent. */
double work_realloc(const struct job *job)
{
	size_t step = job->load.size;
	struct subject subject;
	void *buffer = NULL;
	double start;

	subject_open(&subject, job, NULL);
	start = timer_now();
	for (size_t size = step; size <= job->load.count * step; size += step) {
		subject_realloc(&subject, &buffer, size);
		memset((char *)buffer + size - step, 1, step);
		subject_use(&subject, buffer, size);
	}
	subject_free(&subject, buffer);
	return timer_now() - start;
}
