/* See hits.h. The process ends afterwards, so nothing is freed. */
#include "bench/ompi/hits.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/ompi/standalone.h"
#include "tools/stats/random.h"

enum { BATCH = 64, SETTLE_MICROSECONDS = 10000 };
#define SAMPLE_NANOSECONDS 5e6
#define POOL_HINT "mpool=hugepin"

struct runner {
	void **buffers;
	size_t count;
	double nanoseconds;
};

static mca_rcache_base_module_t *rcache;
static size_t buffer_size;
static pthread_barrier_t starting_line;
static atomic_size_t registrations;
static atomic_bool refused;

static int register_nothing(void *context, void *address, size_t length,
			    mca_rcache_base_registration_t *registration)
{
	(void)context, (void)address, (void)length, (void)registration;
	registrations++;
	return OPAL_SUCCESS;
}

static int deregister_nothing(void *context, mca_rcache_base_registration_t *registration)
{
	(void)context, (void)registration;
	return OPAL_SUCCESS;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void use(void *buffer)
{
	mca_rcache_base_registration_t *registration;

	if (rcache->rcache_register(rcache, buffer, buffer_size, 0, MCA_RCACHE_ACCESS_ANY,
				    &registration) == OPAL_SUCCESS)
		rcache->rcache_deregister(rcache, registration);
	else
		refused = true;
}

/* The untimed pass warms the processor's caches, and any table of the thread's own. */
static void *take_sample(void *argument)
{
	struct runner *runner = argument;
	void **buffers = runner->buffers;
	size_t done = 0, mask = runner->count - 1;
	double start, elapsed;

	for (size_t i = 0; i <= mask; i++)
		use(buffers[i]);
	pthread_barrier_wait(&starting_line);

	start = now();
	do {
		/* Batches grow, so that the clock costs next to nothing. */
		for (size_t end = done + done / 4 + BATCH; done < end; done++)
			use(buffers[done & mask]);
		elapsed = now() - start;
	} while (elapsed < SAMPLE_NANOSECONDS);
	runner->nanoseconds = elapsed / (double)done;
	return NULL;
}

/* Buffers of two pages in shuffled order. Ordinary ones lie apart, so that none merge. */
static void **make_buffers(const struct subject *subject, size_t count)
{
	void **buffers = calloc(count, sizeof(*buffers));
	char *ordinary = aligned_alloc(buffer_size, count * 2 * buffer_size);
	uint64_t seed = 1;

	if (!buffers || !ordinary)
		abort();
	for (size_t i = 0; i < count; i++) {
		size_t place = (size_t)(random_next(&seed) % (i + 1));

		buffers[i] = buffers[place];
		buffers[place] =
			subject->pool_memory ?
				mca_mpool_base_alloc(buffer_size, NULL, POOL_HINT) :
				ordinary + i * 2 * buffer_size;
		memset(buffers[place], 1, buffer_size);
	}
	return buffers;
}

static bool open_cache(const struct subject *subject, const struct load *load)
{
	static char name[] = "bench";
	mca_rcache_base_resources_t resources = {
		.cache_name = name,
		.sizeof_reg = sizeof(mca_rcache_base_registration_t),
		.register_mem = register_nothing,
		.deregister_mem = deregister_nothing,
	};

	standalone_set("mpi_leave_pinned", "1");
	if (subject->watch)
		standalone_set("rcache_hugepin_watch", subject->watch);
	if (standalone_open() != OPAL_SUCCESS)
		return false;
	opal_set_using_threads(load->multiple);
	rcache = mca_rcache_base_module_create(subject->component, NULL, &resources);
	return rcache != NULL;
}

const char *hits_measure(const struct subject *subject, const struct load *load,
			 double *samples, size_t count)
{
	const size_t share = load->regions / load->threads;
	struct runner runners[HITS_MAX_THREADS] = { 0 };
	pthread_t threads[HITS_MAX_THREADS];
	static void **buffers;

	/* As in a rank. Without other threads, both caches would take shortcuts. */
	if (!standalone_start_sleepers(HP_RUNTIME_THREADS))
		return "cannot start a thread";
	if (!open_cache(subject, load))
		return "Open MPI cannot create the cache";
	if (subject->pool_memory && mca_mpool_base_module_lookup(POOL_HINT) ==
					    mca_mpool_base_module_lookup("mpool=none"))
		return "Open MPI cannot load the pool";
	buffer_size = 2 * (size_t)getpagesize();
	buffers = make_buffers(subject, load->regions);
	for (size_t i = 0; i < load->threads; i++)
		runners[i] =
			(struct runner){ .buffers = buffers + i * share, .count = share };
	/* Twice, with a pause: pages that were just unmapped are not cached at once. */
	for (int pass = 0; pass < 2; pass++) {
		usleep(SETTLE_MICROSECONDS);
		for (size_t i = 0; i < load->regions; i++)
			use(buffers[i]);
	}
	registrations = 0;

	pthread_barrier_init(&starting_line, NULL, (unsigned)load->threads);
	for (size_t sample = 0; sample < count; sample++) {
		for (size_t i = 1; i < load->threads; i++) {
			if (pthread_create(&threads[i], NULL, take_sample, &runners[i]))
				return "cannot start a thread";
		}
		take_sample(&runners[0]);
		samples[sample] = runners[0].nanoseconds / (double)load->threads;
		for (size_t i = 1; i < load->threads; i++) {
			pthread_join(threads[i], NULL);
			samples[sample] += runners[i].nanoseconds / (double)load->threads;
		}
	}

	if (refused)
		return "a registration failed";
	return registrations ? "the buffers did not stay cached" : NULL;
}
