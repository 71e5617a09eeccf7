/*
 * The cache and the allocator under test, whoever's they are. Ours and UCX are called
 * directly from the timed loop, behind one predictable branch. Any error ends the worker.
 */
#pragma once

#include <stdlib.h>

#include "bench/worker.h"
#ifdef LINKED_TO_UCX
#include "bench/ucx-cache.h"
#endif

enum { SUBJECT_ACCESS = HUGEPIN_ACCESS_LOCAL_WRITE };

struct subject_options {
	size_t real_pins; /* pin through io_uring, up to so many bytes; 0 pins nothing */
	size_t max_regions;
	bool put_elsewhere; /* a thread beyond the job's own calls the cache */
};

/* Stays at its address until it is closed. */
struct subject {
	enum cache_kind kind;
	struct hugepin_rcache *hugepin;
	struct hugepin_mpool *pool;
#ifdef LINKED_TO_UCX
	struct ucx_cache ucx;
#endif
	struct grdma_cache *grdma;
	int fence;
	struct hugepin_backend backend;
	const struct job *job;
	size_t page_size;
	uint64_t random;
};

/* Also starts the job's idle threads. @options may be NULL. */
void subject_open(struct subject *subject, const struct job *job,
		  const struct subject_options *options);

/* For ours without a pool, and for UCX. Other subjects last as long as the worker. */
void subject_close(struct subject *subject);

/* For ours and for UCX with its hooks. */
void subject_invalidate(struct subject *subject, void *address, size_t length);

/* A random number from 0 to @bound - 1. For one thread. */
size_t subject_random(struct subject *subject, size_t bound);

void *subject_get_other(struct subject *subject, void *address, size_t length);
void subject_put_other(struct subject *subject, void *region);

static inline void *subject_get(struct subject *subject, void *address, size_t length)
{
	if (subject->kind == CACHE_HUGEPIN) {
		struct hugepin_region *region;

		must(hugepin_rcache_get(subject->hugepin, address, length, SUBJECT_ACCESS,
					&region),
		     "get");
		return region;
	}
#ifdef LINKED_TO_UCX
	if (subject->kind == CACHE_UCX) {
		struct ucx_region *region;

		if (ucx_cache_get(&subject->ucx, address, length, &region) < 0)
			fail("UCX refused a buffer");
		return region;
	}
#endif
	return subject_get_other(subject, address, length);
}

static inline void subject_put(struct subject *subject, void *region)
{
	if (subject->kind == CACHE_HUGEPIN)
		hugepin_rcache_put(subject->hugepin, region);
#ifdef LINKED_TO_UCX
	else if (subject->kind == CACHE_UCX)
		ucx_cache_put(&subject->ucx, region);
#endif
	else
		subject_put_other(subject, region);
}

/* For ours and for UCX. */
static inline void *subject_handle(const struct subject *subject, void *region)
{
#ifdef LINKED_TO_UCX
	if (subject->kind == CACHE_UCX)
		return ((struct ucx_region *)region)->handle;
#endif
	return subject->kind == CACHE_HUGEPIN ? hugepin_region_handle(region) : NULL;
}

static inline void subject_use(struct subject *subject, void *address, size_t length)
{
	subject_put(subject, subject_get(subject, address, length));
}

/* From the pool, or from whichever malloc() the contender's process has. */
static inline void *subject_alloc(struct subject *subject, size_t size)
{
	void *memory;
	int err;

	if (!subject->pool) {
		memory = malloc(size);
		if (!memory)
			unavailable("out of memory");
		return memory;
	}

	err = hugepin_mpool_alloc(subject->pool, size, 0, &memory);
	if (err < 0 && subject->job->contender->memory == MEMORY_HUGETLB_POOL)
		unavailable("%s", hugepin_last_error());
	must(err, "alloc");
	return memory;
}

void subject_realloc(struct subject *subject, void **memory, size_t size);

static inline void subject_free(struct subject *subject, void *memory)
{
	if (subject->pool)
		hugepin_mpool_free(subject->pool, memory);
	else
		free(memory);
}
