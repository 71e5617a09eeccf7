/*
 * What the watch shows the cache: a process-wide log of ranges that lost their pages, and
 * a way to make sure that a range's losses reach that log.
 */
#pragma once

#include <stdatomic.h>

#include "common/range.h"
#include "common/thread.h"
#include "rcache/watch/fence.h"

/* What a hit reads. Zero in a new process. */
struct hp_watch_signal {
	/* Changes before any call that loses watched pages returns. */
	atomic_uintptr_t activity;
	/* hp_lone_key() of a thread that needs no fence; see alone.c. */
	atomic_uint lone_key;
	atomic_uint helpers; /* threads that were declared harmless */
	int uffd; /* while the watch is started */
};

/* One application thread, the monitor and the reaper. */
enum { HP_LONE_COUNT = 3 };

extern HP_HIDDEN const unsigned *_Atomic hp_libc_threads;

static inline unsigned hp_libc_thread_count(void)
{
	return __atomic_load_n(
		atomic_load_explicit(&hp_libc_threads, memory_order_relaxed),
		__ATOMIC_ACQUIRE);
}

static inline unsigned hp_lone_key(unsigned threads)
{
	return threads + (hp_thread_index << 16);
}

/* True if no other thread can be in the middle of an unmap, so no fence is needed. */
static inline bool hp_watch_is_alone(const struct hp_watch_signal *signal)
{
	unsigned key = hp_lone_key(hp_libc_thread_count());

	return key == atomic_load_explicit(&signal->lone_key, memory_order_acquire);
}

/* A reader's place in the log. */
struct hp_cursor {
	uintptr_t next, lost;
};

enum hp_event {
	HP_PAGES_GONE,
	HP_PAGES_GOING, /* they go at some later moment, which nothing announces */
};

typedef void hp_event_fn(void *context, struct hp_range range, enum hp_event event);

/* Prepares the log, and sets @cursor at its end. Returns NULL without memory. */
const struct hp_watch_signal *hp_watch_subscribe(struct hp_cursor *cursor);

/*
 * Hands over the events since @cursor; events that were overwritten come as
 * HP_EVERYWHERE. They include all those behind an activity that was read beforehand.
 */
void hp_watch_read(struct hp_cursor *cursor, hp_event_fn *handle, void *context);

/*
 * Before main(), has a program's imports wrapped already, so that the pointers which it
 * copies from them are wrappers too. A plugin leaves its host alone until the first
 * start.
 */
void hp_watch_prepare(void);

/*
 * The first start runs the monitor, and a thread that calls @reap soon after events. Each
 * start that succeeds is paired with a stop.
 */
int hp_watch_start(void (*reap)(void));
void hp_watch_stop(void);

/* Adds libucm's events to the log, for the rest of the process's life. */
int hp_watch_add_hooks(void);

/* The calls below need a started watch, and no lock of the cache's. */

bool hp_watch_fence_patiently(void);

/*
 * Waits a little for a moment at which no unmap has yet to raise the activity. After
 * false, nothing that is cached can be trusted.
 */
static inline __attribute__((always_inline)) bool
hp_watch_fence(const struct hp_watch_signal *signal)
{
	/* The long way round also finds out when a lone thread can stop fencing. */
	return (hp_libc_thread_count() > HP_LONE_COUNT + signal->helpers &&
		hp_fence(signal->uffd) == 0) ||
	       hp_watch_fence_patiently();
}

/* While true, a newly loaded object may lose pages unseen: call hp_watch_refresh(). */
bool hp_watch_needs_refresh(void);
bool hp_watch_refresh(void); /* false if it cannot just now: trust nothing */

enum hp_verdict {
	HP_CACHEABLE,
	HP_NO_WATCH,
	HP_SHARED,
	HP_REFUSED,
	HP_DEFERRED,
	HP_CHANGING,
	HP_UNMAPPED,
};

/* Watches @pages, if a pin taken from now on can be cached. */
enum hp_verdict hp_watch_admit(struct hp_range pages);

/* The size of the pages behind @address, or 0. Slow; needs no started watch. */
size_t hp_watch_page_size(uintptr_t address);
