/* How much memory a cache takes for itself. The buffers are never touched. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/backend.h"
#include "bench/buffers.h"
#include "bench/timer.h"
#include "bench/work.h"

enum { CHURN_BUFFERS = 4096, CHURN_REGIONS = 1024, CHURN_STEPS_PER_THREAD = 1000 };

/* From smaps_rollup, which is exact where statm is not. Allocates nothing. */
static double resident_bytes(void)
{
	static const char key[] = "\nAnonymous:";
	int file = open("/proc/self/smaps_rollup", O_RDONLY | O_CLOEXEC);
	char text[4096] = "";
	const char *line;

	if (file < 0 || read(file, text, sizeof(text) - 1) < 0)
		unavailable("/proc/self/smaps_rollup: %s", strerror(errno));
	close(file);
	line = strstr(text, key);
	if (!line)
		unavailable("/proc/self/smaps_rollup does not count anonymous memory");
	return strtod(line + strlen(key), NULL) * KIB;
}

/* Everything that an empty cache grows by, tables for hits included. */
double work_bookkeeping(const struct job *job)
{
	struct subject subject;
	struct buffers buffers;
	double before;

	subject_open(&subject, job, NULL);
	buffers = buffers_create_whole(&subject);
	before = resident_bytes();
	buffers_use(&subject, &buffers);
	buffers_use(&subject, &buffers);
	if (backend_counts().pins != buffers.count || backend_counts().unpins > 0)
		fail("the cache does not hold one region for each buffer");
	return (resident_bytes() - before) / (double)buffers.count;
}

struct churn {
	struct subject subject;
	struct buffers buffers;
};

/* Uses a part of a buffer, sometimes holding it while its pages are taken away. */
static void churn_step(struct subject *subject, const struct iovec *buffer)
{
	size_t offset = subject_random(subject, buffer->iov_len);
	size_t length = 1 + subject_random(subject, buffer->iov_len - offset);
	void *region = subject_get(subject, (char *)buffer->iov_base + offset, length);

	switch (subject_random(subject, 16)) {
	case 0:
		must_map(buffer->iov_base, buffer->iov_len);
		break;
	case 1:
		madvise(buffer->iov_base, buffer->iov_len, MADV_DONTNEED);
		break;
	case 2:
		subject_invalidate(subject, buffer->iov_base, buffer->iov_len);
		break;
	default:
		break;
	}
	subject_put(subject, region);
}

static void *churn_a_while(void *argument)
{
	struct churn *churn = argument;

	for (unsigned step = 0; step < CHURN_STEPS_PER_THREAD; step++) {
		size_t chosen = subject_random(&churn->subject, churn->buffers.count);

		churn_step(&churn->subject, &churn->buffers.each[chosen]);
	}
	return NULL;
}

/* The main thread takes turns with short-lived ones. Returns the most memory seen. */
static double churn_for(struct churn *churn, double duration)
{
	double end = timer_now() + duration, peak = 0;

	do {
		double resident;

		pthread_join(must_start_thread(churn_a_while, churn), NULL);
		churn_a_while(churn);
		resident = resident_bytes();
		peak = MAX(peak, resident);
	} while (timer_now() < end);
	return peak;
}

/* Churns for count seconds, or as many milliseconds in a quick run. */
double work_churn(const struct job *job)
{
	const struct subject_options options = { .max_regions = CHURN_REGIONS };
	double half = (double)job->load.count * (job->quick ? 1e6 : 1e9) / 2, first;
	struct job wider = *job;
	struct churn churn;

	wider.load.count = CHURN_BUFFERS;
	subject_open(&churn.subject, &wider, &options);
	churn.buffers = buffers_create_whole(&churn.subject);
	first = churn_for(&churn, half);
	return churn_for(&churn, half) - first;
}
