/* Times hits through Open MPI's rcache interface, over a transport that does nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HITS_MAX_THREADS = 2 };

struct subject {
	const char *name;
	const char *component, *watch;
	bool pool_memory; /* from mca_mpool_base_alloc(), as MPI_Alloc_mem() gets it */
};

struct load {
	size_t regions; /* a power of two, shared out among the threads */
	size_t threads;
	bool multiple; /* any thread level above MPI_THREAD_SINGLE */
};

/*
 * Fills @samples with the nanoseconds of one register and deregister. Returns NULL, or
 * why it could not. It starts Open MPI, so a process may call it only once.
 */
const char *hits_measure(const struct subject *subject, const struct load *load,
			 double *samples, size_t count);
