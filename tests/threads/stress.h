/*
 * Threads that get and put at random while another disturbs the cache. Each checks that
 * its pin covers its buffer, is not stale, and is not undone while it is held.
 */
#pragma once

#include <pthread.h>

#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

/* Check's own assertions take a lock, which would order the threads and hide races. */
#define REQUIRE(condition)                                              \
	do {                                                            \
		if (!(condition))                                       \
			ck_abort_msg("%s (last error: %s)", #condition, \
				     hugepin_last_error());             \
	} while (0)

enum { MOST_CACHES = 3, MAILBOXES = 4, ACCESS = HUGEPIN_ACCESS_REMOTE_READ };

struct held {
	struct hugepin_rcache *cache;
	struct hugepin_region *region;
	size_t serial;
};

struct stress;
typedef void disturb_fn(struct stress *stress, uint64_t random);

struct stress {
	/* Set before stress_begin(). */
	struct hugepin_rcache_attr attr;
	size_t cache_count; /* 0 is 1 */
	size_t page_count; /* even */
	bool pass_on; /* regions are put by whichever thread finds them in a mailbox */

	struct fake_backend fake;
	struct hugepin_rcache *caches[MOST_CACHES];
	char *memory;
	size_t page_size;
	uint64_t seed; /* goes on from run to run */
	/* For each page, the latest pin that must not serve it. */
	atomic_size_t *last_stale;
	struct held *_Atomic mailboxes[MAILBOXES];
	pthread_barrier_t started;
	atomic_bool advanced, stopping;
};

void stress_begin(struct stress *stress);

/* Runs @threads threads for as long as @rounds calls of @disturb take. */
void stress_run(struct stress *stress, size_t threads, disturb_fn *disturb,
		size_t rounds);

/* Sees that the counts are exact, and that everything can be unpinned. */
void stress_end(struct stress *stress);

/* Fresh pages, over @address unless it is NULL. */
char *stress_map(const struct stress *stress, char *address, size_t pages);
char *stress_page(const struct stress *stress, size_t page);
struct held stress_get(struct stress *stress, struct hugepin_rcache *cache, size_t page,
		       size_t pages);
void checked_put(struct held held);

pthread_t start_thread(void *(*run)(void *), void *argument);
void join_thread(pthread_t thread);

/* disturb.c */
disturb_fn evict_one, invalidate_page, remap_page, churn_chunk, churn_stable;
/* One of the first two, or a flush, a check or a look at the counters. */
disturb_fn disturb_somehow;
