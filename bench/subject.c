/* Sets each contender up, at its best for the job. */
#include <dlfcn.h>
#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

#include "bench/backend.h"
#include "bench/fence.h"
#include "bench/grdma-cache.h"
#include "bench/subject.h"
#include "bench/timer.h"
#include "tools/stats/random.h"

static void open_hugepin(struct subject *subject, const struct subject_options *options)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };
	const struct hugepin_rcache_attr attr = {
		.size = sizeof(attr),
		.backend = &subject->backend,
		.watch = subject->job->contender->watch,
		.max_bytes = SIZE_MAX, /* the peers have no limit either */
		.max_regions = options->max_regions,
	};
	int err = hugepin_rcache_create(&attr, &subject->hugepin);

	if (err == -ELIBACC)
		unavailable("%s", hugepin_last_error());
	must(err, "create");
	must(hugepin_rcache_get_stats(subject->hugepin, &stats), "stats");
	if (stats.watch_error)
		unavailable("no userfaultfd: %s", strerror((int)-stats.watch_error));
}

static void open_pool(struct subject *subject, bool hugetlb_only)
{
	const struct hugepin_mpool_attr attr = {
		.size = sizeof(attr),
		.rcache = subject->hugepin,
		.access = SUBJECT_ACCESS,
		.flags = hugetlb_only ? HUGEPIN_MPOOL_STRICT : 0,
	};
	int err = hugepin_mpool_create(&attr, &subject->pool);

	if (err < 0 && hugetlb_only)
		unavailable("%s", hugepin_last_error());
	must(err, "create a pool");
}

static void open_peer(struct subject *subject, const struct subject_options *options)
{
	const struct load *load = &subject->job->load;
	/* Idle threads take turns, so they do not cost a peer its locks. */
	bool one_thread = load->threads == 1 && !options->put_elsewhere;

	if (subject->kind == CACHE_GRDMA) {
		subject->grdma = grdma_cache_create(&subject->backend, one_thread);
		return;
	}
#ifdef LINKED_TO_UCX
	const struct ucx_cache_attr attr = {
		.backend = &subject->backend,
		.max_regions = options->max_regions,
		.one_thread = one_thread,
		.no_hooks = subject->job->contender->watch == HUGEPIN_WATCH_CALLER,
	};

	if (ucx_cache_init(&subject->ucx, &attr) < 0)
		unavailable("UCX cannot create its cache here");
#else
	unavailable("built without UCX");
#endif
}

static sem_t thread_is_idle;

static void *idle(void *argument)
{
	static char buffer[1];

	subject_use(argument, buffer, sizeof(buffer));
	sem_post(&thread_is_idle);
	for (;;)
		pause();
	return NULL;
}

void subject_open(struct subject *subject, const struct job *job,
		  const struct subject_options *options)
{
	static const struct subject_options defaults;
	const struct contender *contender = job->contender;

	if (!options)
		options = &defaults;
	if (contender->allocator_symbol &&
	    !dlsym(RTLD_DEFAULT, contender->allocator_symbol))
		unavailable("%s did not take effect", contender->environment[0]);

	*subject = (struct subject){
		.kind = contender->cache,
		.backend = backend_open(options->real_pins),
		.job = job,
		.page_size = (size_t)sysconf(_SC_PAGESIZE),
		.random = job->seed,
	};
	if (subject->kind == CACHE_HUGEPIN)
		open_hugepin(subject, options);
	else if (subject->kind == CACHE_FENCE)
		subject->fence = fence_open();
	else if (subject->kind != CACHE_NONE)
		open_peer(subject, options);
	if (contender->memory == MEMORY_POOL || contender->memory == MEMORY_HUGETLB_POOL)
		open_pool(subject, contender->memory == MEMORY_HUGETLB_POOL);

	sem_init(&thread_is_idle, 0, 0);
	for (unsigned i = 0; i < job->load.idle_threads; i++) {
		must_start_thread(idle, subject);
		sem_wait(&thread_is_idle);
	}
}

void subject_close(struct subject *subject)
{
	if (subject->kind == CACHE_HUGEPIN)
		must(hugepin_rcache_destroy(subject->hugepin), "destroy");
#ifdef LINKED_TO_UCX
	else
		ucx_cache_destroy(&subject->ucx);
#endif
}

void subject_invalidate(struct subject *subject, void *address, size_t length)
{
	if (subject->kind == CACHE_HUGEPIN)
		hugepin_rcache_invalidate(subject->hugepin, address, length);
#ifdef LINKED_TO_UCX
	else
		ucx_cache_notify_unmap(address, length);
#endif
}

size_t subject_random(struct subject *subject, size_t bound)
{
	return (size_t)(random_next(&subject->random) % bound);
}

void *subject_get_other(struct subject *subject, void *address, size_t length)
{
	const struct hugepin_backend *backend = &subject->backend;
	size_t mask = subject->page_size - 1, offset = (uintptr_t)address & mask;
	void *handle = NULL;

	if (subject->kind == CACHE_FENCE)
		fence_pass(subject->fence);
	else if (subject->kind == CACHE_GRDMA)
		handle = grdma_cache_get(subject->grdma, address, length);
	else
		must(backend->pin(backend->context, (char *)address - offset,
				  (offset + length + mask) & ~mask, SUBJECT_ACCESS,
				  &handle),
		     "pin");
	return handle;
}

void subject_put_other(struct subject *subject, void *region)
{
	if (subject->kind == CACHE_GRDMA)
		grdma_cache_put(subject->grdma, region);
	else if (subject->kind == CACHE_NONE)
		subject->backend.unpin(subject->backend.context, region);
}

void subject_realloc(struct subject *subject, void **memory, size_t size)
{
	void *moved;

	if (subject->pool) {
		must(hugepin_mpool_realloc(subject->pool, size, 0, memory), "realloc");
		return;
	}
	moved = realloc(*memory, size);
	if (!moved)
		unavailable("out of memory");
	*memory = moved;
}
