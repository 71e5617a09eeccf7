/* Making, emptying and destroying caches. */
#include <inttypes.h>

#include "bench/backend.h"
#include "bench/buffers.h"
#include "bench/timer.h"
#include "bench/work.h"

/* Makes count caches, the process's first among them, uses each, and destroys them. */
double work_create(const struct job *job)
{
	struct subject *subjects = must_allocate(job->load.count, sizeof(*subjects));
	char *memory = must_map(NULL, job->load.size);
	double time = timer_now();

	for (size_t i = 0; i < job->load.count; i++) {
		subject_open(&subjects[i], job, NULL);
		subject_use(&subjects[i], memory, job->load.size);
	}
	for (size_t i = 0; i < job->load.count; i++)
		subject_close(&subjects[i]);
	time = timer_now() - time;
	free(subjects);
	return time;
}

struct full_cache {
	struct subject subject;
	struct buffers buffers;
	size_t next;
};

static void fill(struct full_cache *cache, const struct job *job)
{
	subject_open(&cache->subject, job, NULL);
	cache->buffers = buffers_create(&cache->subject);
	cache->next = 0;
	buffers_use(&cache->subject, &cache->buffers);
}

static double time_emptying(const struct job *job,
			    void (*empty)(struct full_cache *cache))
{
	struct full_cache cache;
	double time;

	fill(&cache, job);
	time = timer_now();
	empty(&cache);
	time = timer_now() - time;
	if (backend_counts().unpins < job->load.count)
		fail("only %" PRIu64 " regions were unpinned", backend_counts().unpins);
	return time;
}

static void destroy(struct full_cache *cache)
{
	subject_close(&cache->subject);
}

double work_destroy(const struct job *job)
{
	return time_emptying(job, destroy);
}

static void flush(struct full_cache *cache)
{
	hugepin_rcache_flush(cache->subject.hugepin);
}

double work_flush(const struct job *job)
{
	return time_emptying(job, flush);
}

/* UCX unpins at its next get, so every invalidation here is followed by one. */
static void invalidate_and_use(struct full_cache *cache, const struct iovec *range)
{
	const struct iovec *buffer = &cache->buffers.each[cache->next];

	subject_invalidate(&cache->subject, range->iov_base, range->iov_len);
	subject_use(&cache->subject, buffer->iov_base, buffer->iov_len);
	cache->next = (cache->next + 1) % cache->buffers.count;
}

static void invalidate_arena(struct full_cache *cache)
{
	invalidate_and_use(cache, &cache->buffers.arena);
}

double work_invalidate_all(const struct job *job)
{
	return time_emptying(job, invalidate_arena);
}

static void invalidate_in_turn(void *context, size_t count)
{
	struct full_cache *cache = context;

	while (count-- > 0)
		invalidate_and_use(cache, &cache->buffers.each[cache->next]);
}

double work_invalidate_one(const struct job *job)
{
	struct full_cache cache;
	const struct timed_loop loop = { invalidate_in_turn, &cache, 0, 100 };
	double time;

	fill(&cache, job);
	time = timer_repeat(job, &loop);
	if (backend_counts().unpins == 0)
		fail("nothing was invalidated");
	return time;
}
