/*
 * Knows when the process has one application thread. That thread's unmaps raise the
 * activity before they return, so its hits need no fence.
 *
 * glibc's count of threads, which it exports for debuggers, notices every new thread at
 * once. But it drops a thread that may still unmap stacks on its way out, and it misses
 * clone(). So the calls that make threads end the state, and only the kernel's count
 * brings it back.
 *
 * Declared helpers are left out of the count, for the thread that declared them, while
 * the process has just the threads that it had then.
 */
#include <dlfcn.h>

#include <hugepin.h>

#include "rcache/watch/internal.h"

enum { RECOUNT_EVERY = 1024 };

/* Spoils the key while the reaper runs a backend, which may unmap. */
enum { REAPING = 1 << 30 };

static const unsigned unknown_count = UINT_MAX;
const unsigned *_Atomic hp_libc_threads = &unknown_count;

/* A process that shares our memory is in neither count. */
static atomic_bool never_alone;

/* Of the process's threads, when this one declared helpers. */
static HP_FAST_TLS uint64_t declared_digest;

void hp_alone_find_counter(void)
{
	const unsigned *counter;

	if (hp_libc_threads != &unknown_count || hp_redirect_may_have_namespaces())
		return;
	counter = dlvsym(RTLD_DEFAULT, "__nptl_nthreads", "GLIBC_PRIVATE");
	if (counter)
		hp_libc_threads = counter;
}

void hp_alone_recount(void)
{
	unsigned threads = hp_libc_thread_count();

	if (threads != HP_LONE_COUNT &&
	    (!declared_digest || hp_task_digest() != declared_digest))
		return;
	/* If the kernel agrees, only a helper can be ending the state just now. */
	if (hp_task_count() == threads && !never_alone) {
		hp_alone_end(false);
		hp_log_signal()->lone_key |= hp_lone_key(threads);
	}
}

void hugepin_declare_helper_threads(unsigned most)
{
	unsigned others = hp_libc_thread_count() - HP_LONE_COUNT;

	if (!hp_monitor_is_running() || others > most || !hp_thread_claim_index())
		return;
	declared_digest = hp_task_digest();
	hp_log_signal()->helpers = others;
	hp_alone_recount();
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
	hp_log_signal()->lone_key &= REAPING;
}

void hp_alone_toggle_reaping(void)
{
	hp_log_signal()->lone_key ^= REAPING;
}
