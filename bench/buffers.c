/* Lays buffers out from the job's seed, so that every contender gets the same ones. */
#include <sys/param.h>

#include "bench/buffers.h"

enum { MAX_GAP_PAGES = 4 };

static void shuffle(struct subject *subject, struct buffers *buffers)
{
	for (size_t left = buffers->count; left > 1; left--) {
		struct iovec *chosen = &buffers->each[subject_random(subject, left)];
		struct iovec last = buffers->each[left - 1];

		buffers->each[left - 1] = *chosen;
		*chosen = last;
	}
}

static void map_arena(struct subject *subject, struct buffers *buffers)
{
	size_t page = subject->page_size;
	size_t stride =
		roundup(subject->job->load.size, page) + (MAX_GAP_PAGES + 1) * page;
	struct iovec *arena = &buffers->arena;

	if (__builtin_mul_overflow(stride, buffers->count, &arena->iov_len))
		unavailable("needs a larger address space");
	arena->iov_base = must_map(NULL, arena->iov_len);
	if (subject->job->contender->memory == MEMORY_STABLE)
		must(hugepin_rcache_add_stable(subject->hugepin, arena->iov_base,
					       arena->iov_len),
		     "add a stable range");
}

static struct buffers create(struct subject *subject, bool whole)
{
	size_t size = subject->job->load.size, page = subject->page_size, used = 0;
	struct buffers buffers = { .count = subject->job->load.count };

	buffers.each = must_allocate(buffers.count, sizeof(*buffers.each));
	if (!subject->pool)
		map_arena(subject, &buffers);

	for (size_t i = 0; i < buffers.count; i++) {
		size_t length =
			whole ? roundup(size, page) : 1 + subject_random(subject, size);
		size_t offset = whole ? 0 : subject_random(subject, page);

		used += (1 + subject_random(subject, MAX_GAP_PAGES)) * page;
		buffers.each[i].iov_len = length;
		buffers.each[i].iov_base =
			subject->pool ? subject_alloc(subject, length) :
					(char *)buffers.arena.iov_base + used + offset;
		used += roundup(offset + length, page);
	}
	shuffle(subject, &buffers);
	return buffers;
}

struct buffers buffers_create(struct subject *subject)
{
	return create(subject, false);
}

struct buffers buffers_create_whole(struct subject *subject)
{
	return create(subject, true);
}

void buffers_use(struct subject *subject, const struct buffers *buffers)
{
	for (size_t i = 0; i < buffers->count; i++)
		subject_use(subject, buffers->each[i].iov_base, buffers->each[i].iov_len);
}

struct iovec *buffers_pick(struct subject *subject, const struct iovec *first,
			   size_t choices, size_t count)
{
	struct iovec *parts = must_allocate(count, sizeof(*parts));

	for (size_t i = 0; i < count; i++) {
		const struct iovec *buffer = &first[subject_random(subject, choices)];
		size_t offset = subject_random(subject, buffer->iov_len);

		parts[i].iov_base = (char *)buffer->iov_base + offset;
		parts[i].iov_len = 1 + subject_random(subject, buffer->iov_len - offset);
	}
	return parts;
}
