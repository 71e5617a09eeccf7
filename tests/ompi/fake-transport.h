/* A transport that registers nothing, counts its calls and fails on request. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "tests/ompi/standalone.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

struct fake_registration {
	mca_rcache_base_registration_t base;
	struct fake_registration *self; /* where it was when it was registered */
	size_t serial; /* 1 for the transport's first */
};

struct fake_transport {
	/* Settings; zero means none. */
	const char *name;
	size_t max_live;
	int fail_with_errno;

	mca_rcache_base_module_t *rcache;
	pthread_t creator;
	atomic_size_t attempts, serial, live, calls_on_other_threads, overlapping_calls;
	atomic_int callers;
};

/* Asks Open MPI for the rcache called @component. Failure fails the test. */
void fake_transport_open(struct fake_transport *fake, const char *component);

/* These fail the test unless the rcache succeeds. */
struct fake_registration *hold(struct fake_transport *fake, void *address, size_t length,
			       uint32_t flags, int32_t access);
void let_go(struct fake_transport *fake, struct fake_registration *registration);

/* Holds and lets go. Returns the serial of the registration that served. */
size_t use(struct fake_transport *fake, void *address, size_t length);

/* Maps fresh pages, over @at unless it is NULL, without telling Open MPI's hooks. */
char *map_unseen(char *at, size_t length);
