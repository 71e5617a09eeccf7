/*
 * Knows when the process has one application thread. That thread's unmaps raise the
 * activity before they return, so its hits need no fence.
 *
 * glibc's count of threads, which it exports for debuggers, notices every new thread at
 * once. But it drops a thread that may still unmap stacks on its way out, and it misses
 * clone(). So the calls that make threads end the state, and only the kernel's count
 * brings it back.
 */
#include <dlfcn.h>
#include <link.h>

#include "rcache/watch/internal.h"

enum { RECOUNT_EVERY = 1024 };

/* Spoils the lone count while the reaper runs a backend, which may unmap. */
enum { REAPING = 1 << 30 };

static const unsigned unknown_count = UINT_MAX;
const unsigned *_Atomic hp_libc_threads = &unknown_count;

/* A process that shares our memory is in neither count. */
static atomic_bool never_alone;

void hp_alone_find_counter(void)
{
	const struct r_debug *loader;
	const unsigned *counter;

	if (hp_libc_threads != &unknown_count)
		return;
	/* Version 2 says that dlmopen() has brought in another libc already. */
	loader = dlsym(RTLD_NEXT, "_r_debug");
	counter = dlvsym(RTLD_DEFAULT, "__nptl_nthreads", "GLIBC_PRIVATE");
	if (counter && loader && loader->r_version == 1)
		hp_libc_threads = counter;
}

void hp_alone_recount(void)
{
	/* If the kernel counts no other thread, none can be ending the state just now. */
	if (hp_libc_thread_count() == HP_LONE_COUNT && hp_task_count() == HP_LONE_COUNT &&
	    !never_alone)
		hp_log_signal()->lone_count |= HP_LONE_COUNT;
}

void hp_alone_recount_sometimes(void)
{
	static HP_FAST_TLS unsigned calls;

	if (++calls % RECOUNT_EVERY == 0)
		hp_alone_recount();
}

void hp_alone_end(bool for_good)
{
	if (for_good)
		never_alone = true;
	hp_log_signal()->lone_count &= REAPING;
}

void hp_alone_toggle_reaping(void)
{
	hp_log_signal()->lone_count ^= REAPING;
}
