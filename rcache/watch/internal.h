/* What the files of the watch share. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "rcache/watch/watch.h"

/* log.c. None of these locks or allocates. */
void hp_log_append(struct hp_range range, enum hp_event event);
void hp_log_report(struct hp_range range); /* appends, raises the activity and wakes */
void hp_log_begin_batch(void);
void hp_log_end_batch(void);
void hp_log_raise_activity(void);
void hp_log_wake(void);
bool hp_log_wait_for_wake(time_t seconds); /* false if none came */
void hp_log_rearm_wake(void);
struct hp_watch_signal *hp_log_signal(void);

/* uffd.c */
int hp_uffd_open(void);
int hp_uffd_register(int uffd, struct hp_range range);
void hp_uffd_unregister(int uffd, struct hp_range range);
void hp_uffd_read(int uffd, hp_event_fn *handle, void *context);

/* mappings.c */
struct hp_mapping {
	struct hp_range range;
	uint64_t device, inode;
	size_t page_size; /* 0 if unknown */
	size_t lines_before; /* in /proc, if it was read from there */
	bool readable, shared;
	bool anonymous; /* anonymous hugetlb too */
};

/* Never a file's, even the program's data: Linux 6.12 hits a BUG() on that. */
static inline bool hp_may_unregister(const struct hp_mapping *mapping)
{
	return !mapping->shared && mapping->anonymous;
}

/* Return true to stop. */
typedef bool hp_mapping_fn(void *context, const struct hp_mapping *mapping);

int hp_mappings_open_query(void); /* a descriptor, or -1 on a kernel without the query */
int hp_mappings_find(int query, uintptr_t address, struct hp_mapping *mapping);
int hp_mappings_each(hp_mapping_fn *visit, void *context);
long hp_mappings_to_spare(void);

/* monitor.c */
bool hp_monitor_is_running(void);
int hp_monitor_uffd(void);
int hp_monitor_query(void);
pid_t hp_monitor_tid(void);
/* The thread takes no signals. */
int hp_start_watch_thread(pthread_t *thread, void *(*run)(void *), const char *name);

/* reaper.c */
int hp_reaper_start(void (*reap)(void));
void hp_reaper_stop(void);

/* admit.c */
int hp_admit_start(void);
void hp_admit_stop(void);

/* unwatch.c. It needs the query. */
void hp_unwatch_expect(struct hp_range mapping);
void hp_unwatch_before_unmap(void *address, size_t length);
void hp_unwatch_stop(void);

/* tasks.c */
struct hp_task {
	pid_t tid;
	uint64_t cpu_ns;
};

/* Threads that may still be inside a system call that they began earlier. */
struct hp_grace {
	struct hp_task *tasks;
	size_t count;
};

int hp_grace_begin(struct hp_grace *grace);
bool hp_grace_is_over(struct hp_grace *grace);
void hp_grace_abandon(struct hp_grace *grace);
unsigned hp_task_count(void);
uint64_t hp_task_digest(void); /* changes with the set of threads */
/* Before a process that shares our memory starts. Set the slot to its pid, or 0. */
_Atomic pid_t *hp_tasks_expect_sharer(void);

/* probation.c */
enum { HP_PROBATION_RANGES = 64 };

struct hp_range_set {
	struct hp_range ranges[HP_PROBATION_RANGES];
	size_t count;
};

struct hp_probation {
	struct hp_range_set waiting; /* for @grace to end */
	struct hp_range_set fresh; /* for the next one to begin */
	struct hp_grace grace;
	uint64_t next_review_ns;
};

void hp_probation_add(struct hp_probation *probation, struct hp_range range);
bool hp_probation_holds(struct hp_probation *probation, struct hp_range range);

/* alone.c */
void hp_alone_find_counter(void);
void hp_alone_recount(void);
void hp_alone_recount_sometimes(void);
void hp_alone_toggle_reaping(void);
void hp_alone_end(bool for_good);

/* redirect.c */
enum { HP_WRAPPERS = 16, HP_MOST_REDIRECTS = 13 };

/*
 * Each wrapper passes calls on to a target of its own: libc's function, another library's
 * hook, or the function of another namespace's libc. A target is set before any slot
 * names its wrapper, and stays while one does, so no chain of hooks and wrappers can
 * loop.
 */
struct hp_redirect {
	const char *name;
	void (*wrappers[HP_WRAPPERS])(void);
	atomic_uintptr_t targets[HP_WRAPPERS];
	atomic_uintptr_t definition; /* what the loader binds the name to; target 0 */
	atomic_uintptr_t hook; /* the latest redirection by another library, or 0 */
	uint32_t lent; /* wrappers that serve other namespaces; under the loader's lock */
};

/* Whether wrapper number @n serves the library's own namespace. */
static inline bool hp_redirect_is_own(const struct hp_redirect *redirect, size_t n)
{
	return n == 0 || redirect->targets[n] == redirect->hook;
}

struct hp_redirect_result {
	bool changed; /* objects were loaded, and ran unseen until now */
	bool loading; /* one is still being loaded, and was left for later */
};

/* Takes the loader's lock. Returns whether it found hooks to wrap. */
bool hp_redirect_resolve(struct hp_redirect *redirects, size_t count);
/* Does nothing if no object was loaded since it last set @objects_seen. */
struct hp_redirect_result hp_redirect_apply(struct hp_redirect *redirects, size_t count,
					    unsigned long long *objects_seen);
uintptr_t hp_redirect_wrapper_of(const struct hp_redirect *redirect, uintptr_t target);
bool hp_redirect_may_have_namespaces(void); /* dlmopen() brings in another libc */

/* ucm.c */
bool hp_ucm_breaks_mremap(void);
void hp_ucm_announce_unmap(void *address, size_t length);

/* intercept.c */
int hp_intercept_start(void);
struct hp_redirect_result hp_intercept_objects(unsigned long long *objects_seen);

/* loads.c */
int hp_loads_start(bool search_anew);
void hp_loads_before_load(void);
void hp_loads_before_lookup(void);
void hp_loads_before_fork(void);
void hp_loads_after_fork(void);
