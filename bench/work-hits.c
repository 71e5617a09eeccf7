/* Gets and puts of random parts of buffers that are already registered. */
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "bench/backend.h"
#include "bench/buffers.h"
#include "bench/timer.h"
#include "bench/work.h"

/* Too many for a branch predictor to learn. A power of two. */
enum { MIN_REQUESTS = 32768 };

enum { CACHE_LINE = 128, BLOCK_REGIONS = 64, QUEUE_BLOCKS = 16 };

/* One thread's endless list of requests. */
struct stream {
	struct subject *subject;
	const struct iovec *requests;
	size_t mask, next;
	struct queue *queue;
	char padding[CACHE_LINE]; /* keeps the next thread's stream off this line */
};

struct hit_work {
	void (*run)(void *stream, size_t count);
	struct subject_options options;
	bool private_buffers; /* each thread has a share of the buffers to itself */
	struct queue *queue;
};

/* Just after it starts in a threaded program, our cache may not yet keep what it pins. */
static void fill(struct subject *subject, const struct buffers *buffers)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };
	uint64_t uncached;

	do {
		uncached = stats.uncached_changing;
		buffers_use(subject, buffers);
		if (subject->hugepin)
			must(hugepin_rcache_get_stats(subject->hugepin, &stats), "stats");
	} while (stats.uncached_changing != uncached);
}

static double time_hits(struct subject *subject, const struct job *job,
			const struct hit_work *work)
{
	unsigned threads = job->load.threads,
		 shares = work->private_buffers ? threads : 1;
	struct stream *streams = must_allocate(threads, sizeof(*streams));
	size_t length = MIN_REQUESTS, share = job->load.count / shares;
	struct timed_loop loop = { work->run, streams, sizeof(*streams), 0 };
	struct buffers buffers;
	uint64_t pins;
	double time;

	subject_open(subject, job, &work->options);
	buffers = buffers_create(subject);
	fill(subject, &buffers);

	while (length < 4 * buffers.count)
		length *= 2;
	for (unsigned i = 0; i < threads; i++) {
		streams[i] = (struct stream){
			.subject = subject,
			.requests = streams[0].requests,
			.mask = length - 1,
			.next = subject_random(subject, length / BLOCK_REGIONS) *
				BLOCK_REGIONS,
			.queue = work->queue,
		};
		if (i < shares)
			streams[i].requests = buffers_pick(
				subject, &buffers.each[i * share], share, length);
	}

	loop.warm_up = MIN(length, 16 * buffers.count);
	pins = backend_counts().pins;
	time = timer_repeat(job, &loop);
	pins = backend_counts().pins - pins;
	if (pins > 0 && subject->kind != CACHE_NONE)
		fail("%" PRIu64 " gets were not hits", pins);
	free(buffers.each);
	free(streams);
	return time;
}

static double time_simple_hits(const struct job *job, struct hit_work work)
{
	struct subject subject;

	return time_hits(&subject, job, &work);
}

static void get_and_put(void *context, size_t count)
{
	struct stream *stream = context;
	struct subject *subject = stream->subject;
	const struct iovec *requests = stream->requests;
	size_t mask = stream->mask, end = stream->next + count;

	for (size_t i = stream->next; i != end; i++)
		subject_use(subject, requests[i & mask].iov_base,
			    requests[i & mask].iov_len);
	stream->next = end;
}

double work_hit(const struct job *job)
{
	return time_simple_hits(job, (struct hit_work){ .run = get_and_put });
}

double work_hit_private(const struct job *job)
{
	return time_simple_hits(
		job, (struct hit_work){ .run = get_and_put, .private_buffers = true });
}

double work_hit_pinned(const struct job *job)
{
	struct hit_work work = { .run = get_and_put };

	work.options.real_pins = 2 * job->load.count * job->load.size;
	return time_simple_hits(job, work);
}

static void get_handle_and_put(void *context, size_t count)
{
	struct stream *stream = context;
	struct subject *subject = stream->subject;

	while (count-- > 0) {
		const struct iovec *request =
			&stream->requests[stream->next++ & stream->mask];
		void *region = subject_get(subject, request->iov_base, request->iov_len);

		if (!subject_handle(subject, region))
			fail("a region has no handle");
		subject_put(subject, region);
	}
}

double work_hit_handle(const struct job *job)
{
	return time_simple_hits(job, (struct hit_work){ .run = get_handle_and_put });
}

static void get_batches(void *context, size_t count)
{
	struct stream *stream = context;
	struct subject *subject = stream->subject;
	/* The floor is one fence for the whole batch. */
	size_t gets = subject->kind == CACHE_FENCE ? 1 : BATCH_BUFFERS;
	struct hugepin_region *regions[BATCH_BUFFERS];

	for (; count > 0; count--, stream->next += BATCH_BUFFERS) {
		const struct iovec *batch =
			&stream->requests[stream->next & stream->mask];

		if (subject->kind == CACHE_HUGEPIN)
			must(hugepin_rcache_get_many(subject->hugepin, batch,
						     BATCH_BUFFERS, SUBJECT_ACCESS,
						     regions),
			     "get many");
		else
			for (size_t i = 0; i < gets; i++)
				regions[i] = subject_get(subject, batch[i].iov_base,
							 batch[i].iov_len);
		for (size_t i = 0; i < gets; i++)
			subject_put(subject, regions[i]);
	}
}

double work_get_many(const struct job *job)
{
	return time_simple_hits(job, (struct hit_work){ .run = get_batches });
}

/*
 * Carries held regions from the thread that gets to the thread that puts, a block at a
 * time. Each counter has one writer, whose release hands the block to the other's
 * acquire.
 */
struct queue {
	struct subject subject;
	char gap_before_getter[CACHE_LINE];
	atomic_size_t filled;
	bool started;
	char gap_before_putter[CACHE_LINE];
	atomic_size_t emptied;
	char gap_before_blocks[CACHE_LINE];
	void *blocks[QUEUE_BLOCKS][BLOCK_REGIONS];
};

static void wait_for_change(atomic_size_t *counter, size_t from)
{
	for (unsigned spins = 1;
	     atomic_load_explicit(counter, memory_order_acquire) == from; spins++)
		if (spins % 65536 == 0)
			sched_yield();
}

static void *put_blocks(void *argument)
{
	struct queue *queue = argument;

	bind_to_processor(1);
	for (size_t block = 0;; block++) {
		wait_for_change(&queue->filled, block);
		for (size_t i = 0; i < BLOCK_REGIONS; i++)
			subject_put(&queue->subject,
				    queue->blocks[block % QUEUE_BLOCKS][i]);
		atomic_store_explicit(&queue->emptied, block + 1, memory_order_release);
	}
	return NULL;
}

static void get_blocks(void *context, size_t count)
{
	struct stream *stream = context;
	struct queue *queue = stream->queue;
	size_t block = atomic_load_explicit(&queue->filled, memory_order_relaxed);

	/* Only now, so that the cache's own threads do not inherit the binding. */
	if (!queue->started) {
		queue->started = true;
		must_start_thread(put_blocks, queue);
		bind_to_processor(0);
	}

	for (; count > 0; count--, block++, stream->next += BLOCK_REGIONS) {
		const struct iovec *batch =
			&stream->requests[stream->next & stream->mask];

		wait_for_change(&queue->emptied, block - QUEUE_BLOCKS);
		for (size_t i = 0; i < BLOCK_REGIONS; i++)
			queue->blocks[block % QUEUE_BLOCKS][i] = subject_get(
				stream->subject, batch[i].iov_base, batch[i].iov_len);
		atomic_store_explicit(&queue->filled, block + 1, memory_order_release);
	}
}

double work_put_elsewhere(const struct job *job)
{
	static struct queue queue;
	const struct hit_work work = {
		.run = get_blocks,
		.options.put_elsewhere = true,
		.queue = &queue,
	};
	double time = time_hits(&queue.subject, job, &work);

	/* The process must not exit under a put. */
	while (queue.emptied != queue.filled)
		sched_yield();
	return time / BLOCK_REGIONS;
}
