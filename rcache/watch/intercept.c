/*
 * Wrappers for the libc calls that the kernel does not report: MADV_GUARD_INSTALL and
 * SHM_REMAP, which drop pages with no event; the making of threads; and dlopen() and
 * dlsym(), which bring new callers of these.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <threads.h>
#include <unistd.h>

#include "rcache/watch/internal.h"

/* What dlopen() and dlsym() find depends on where they return to, so we must jump. */
#ifdef __clang__
#define JUMPING_FUNCTION __attribute__((disable_sanitizer_instrumentation))
#define JUMP __attribute__((musttail)) return
#else
#define JUMPING_FUNCTION                                                                 \
	__attribute__((optimize("O2", "optimize-sibling-calls"),                         \
		       no_sanitize("thread", "address"), no_profile_instrument_function, \
		       no_instrument_function))
#define JUMP return
#endif

enum {
	GUARD_INSTALL = 102, /* Linux 6.13 */
	IPC_CALL_SHMAT = 21,
};

enum {
	MADVISE,
	POSIX_MADVISE,
	PROCESS_MADVISE,
	SHMAT,
	SYSCALL,
	LAST_TO_DROP_PAGES = SYSCALL,
	MREMAP,
	PTHREAD_CREATE,
	THRD_CREATE,
	CLONE,
	DLSYM,
	DLMOPEN,
	DLOPEN,
	CALLS,
};

static struct hp_redirect redirects[CALLS];

#define ORIGINAL(call, wrapper) ((__typeof__(&(wrapper)))redirects[call].original)

static void after_advice(uintptr_t address, size_t length, int advice)
{
	if (advice == GUARD_INSTALL && length)
		hp_log_report(hp_range_at(address, length));
}

static void after_process_advice(int advice)
{
	if (advice == GUARD_INSTALL)
		hp_log_report(HP_EVERYWHERE);
}

static void after_attach(int flags)
{
	if (flags & SHM_REMAP)
		hp_log_report(HP_EVERYWHERE);
}

static void before_clone(uint64_t flags)
{
	if ((flags & CLONE_VM) && !(flags & CLONE_VFORK))
		hp_alone_end(true);
}

static int wrap_madvise(void *address, size_t length, int advice)
{
	int result = ORIGINAL(MADVISE, wrap_madvise)(address, length, advice);

	after_advice((uintptr_t)address, length, advice);
	return result;
}

static int wrap_posix_madvise(void *address, size_t length, int advice)
{
	int result = ORIGINAL(POSIX_MADVISE, wrap_posix_madvise)(address, length, advice);

	after_advice((uintptr_t)address, length, advice);
	return result;
}

static ssize_t wrap_process_madvise(int pidfd, const struct iovec *ranges, size_t count,
				    int advice, unsigned flags)
{
	ssize_t result = ORIGINAL(PROCESS_MADVISE, wrap_process_madvise)(
		pidfd, ranges, count, advice, flags);

	after_process_advice(advice);
	return result;
}

static void *wrap_shmat(int segment, const void *address, int flags)
{
	void *result = ORIGINAL(SHMAT, wrap_shmat)(segment, address, flags);

	after_attach(flags);
	return result;
}

static int wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr,
			       void *(*run)(void *), void *argument)
{
	hp_alone_end(false);
	return ORIGINAL(PTHREAD_CREATE, wrap_pthread_create)(thread, attr, run, argument);
}

static int wrap_thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
	hp_alone_end(false);
	return ORIGINAL(THRD_CREATE, wrap_thrd_create)(thread, run, argument);
}

/* Like libc, the variadic wrappers pass on as many arguments as there could be. */
__attribute__((no_sanitize("address"))) static int
wrap_clone(int (*run)(void *), void *stack, int flags, void *argument, ...)
{
	_Atomic pid_t *sharer = NULL;
	void *more[3];
	va_list list;
	int result;

	va_start(list, argument);
	for (size_t i = 0; i < HP_COUNT(more); i++)
		more[i] = va_arg(list, void *);
	va_end(list);
	before_clone((unsigned)flags);
	if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_THREAD)) == CLONE_VM)
		sharer = hp_tasks_expect_sharer();
	result = ORIGINAL(CLONE, wrap_clone)(run, stack, flags, argument, more[0],
					     more[1], more[2]);
	if (sharer)
		*sharer = MAX(result, 0);
	return result;
}

__attribute__((no_sanitize("address"))) static void *
wrap_mremap(void *address, size_t length, size_t new_length, int flags, ...)
{
	void *target;
	va_list list;

	va_start(list, flags);
	target = flags & ~MREMAP_MAYMOVE ? va_arg(list, void *) : NULL;
	va_end(list);
	if (!(flags & ~MREMAP_MAYMOVE) || !hp_ucm_breaks_mremap())
		return ORIGINAL(MREMAP, wrap_mremap)(address, length, new_length, flags,
						     target);
	hp_ucm_announce_unmap(address, length);
	if (flags & MREMAP_FIXED)
		hp_ucm_announce_unmap(target, new_length);
	return (void *)syscall(SYS_mremap, address, length, new_length, flags, target);
}

static void after_syscall(long number, const long *arguments)
{
	switch (number) {
	case SYS_madvise:
		after_advice((uintptr_t)arguments[0], (size_t)arguments[1],
			     (int)arguments[2]);
		break;
	case SYS_process_madvise:
		after_process_advice((int)arguments[3]);
		break;
	case SYS_shmat:
		after_attach((int)arguments[2]);
		break;
#ifdef SYS_ipc
	case SYS_ipc:
		if ((arguments[0] & 0xffff) == IPC_CALL_SHMAT)
			after_attach((int)arguments[2]);
		break;
#endif
	default:
		break;
	}
}

__attribute__((no_sanitize("address"))) static long wrap_syscall(long number, ...)
{
	long arguments[6], result;
	va_list list;

	va_start(list, number);
	for (size_t i = 0; i < HP_COUNT(arguments); i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	/* clone3() has its flags behind a pointer that may be bad: assume the worst. */
	if (number == SYS_clone || number == SYS_clone3)
		before_clone(number == SYS_clone ? (uint64_t)arguments[0] : CLONE_VM);
	result = ORIGINAL(SYSCALL, wrap_syscall)(number, arguments[0], arguments[1],
						 arguments[2], arguments[3], arguments[4],
						 arguments[5]);
	after_syscall(number, arguments);
	return result;
}

JUMPING_FUNCTION static void *wrap_dlopen(const char *file, int mode)
{
	hp_loads_before_load();
	JUMP ORIGINAL(DLOPEN, wrap_dlopen)(file, mode);
}

JUMPING_FUNCTION static void *wrap_dlmopen(Lmid_t space, const char *file, int mode)
{
	/* Another namespace has another libc, whose threads ours does not count. */
	if (space != LM_ID_BASE)
		hp_alone_end(true);
	hp_loads_before_load();
	JUMP ORIGINAL(DLMOPEN, wrap_dlmopen)(space, file, mode);
}

/*
 * The wrapper to give out for @name, if any. Those who interpose or patch a function need
 * libc's own. They ask with RTLD_NEXT, and if that fails, at once with RTLD_DEFAULT.
 */
__attribute__((noinline)) static void *wrapper_for(void *handle, const char *name)
{
	static HP_FAST_TLS const struct hp_redirect *asked_for_next;
	const struct hp_redirect *wanted = NULL;
	bool needs_libcs;

	hp_loads_before_lookup();
	for (size_t i = 0; name && i <= LAST_TO_DROP_PAGES; i++) {
		if (strcmp(name, redirects[i].name) == 0)
			wanted = &redirects[i];
	}
	needs_libcs = handle == RTLD_NEXT ||
		      (handle == RTLD_DEFAULT && wanted == asked_for_next);
	asked_for_next = handle == RTLD_NEXT ? wanted : NULL;
	/* An earlier redirection that we pass calls on to may be the one who asks. */
	if (!wanted || needs_libcs || !wanted->definition ||
	    wanted->original != wanted->definition ||
	    ORIGINAL(DLSYM, dlsym)(handle, name) != (void *)wanted->definition)
		return NULL;
	return (void *)wanted->wrapper;
}

JUMPING_FUNCTION static void *wrap_dlsym(void *restrict handle, const char *restrict name)
{
	void *wrapper = wrapper_for(handle, name);

	if (wrapper)
		return wrapper;
	JUMP ORIGINAL(DLSYM, wrap_dlsym)(handle, name);
}

#define REDIRECT(function)                                                    \
	{                                                                     \
		.name = #function, .wrapper = (void (*)(void))wrap_##function \
	}

static struct hp_redirect redirects[CALLS] = {
	[MADVISE] = REDIRECT(madvise),
	[POSIX_MADVISE] = REDIRECT(posix_madvise),
	[PROCESS_MADVISE] = REDIRECT(process_madvise),
	[SHMAT] = REDIRECT(shmat),
	[PTHREAD_CREATE] = REDIRECT(pthread_create),
	[THRD_CREATE] = REDIRECT(thrd_create),
	[CLONE] = REDIRECT(clone),
	[SYSCALL] = REDIRECT(syscall),
	[MREMAP] = REDIRECT(mremap),
	[DLSYM] = REDIRECT(dlsym),
	[DLMOPEN] = REDIRECT(dlmopen),
	[DLOPEN] = REDIRECT(dlopen),
};

struct hp_redirect_result hp_intercept_objects(unsigned long long *objects_seen)
{
	return hp_redirect_apply(redirects, CALLS, objects_seen);
}

int hp_intercept_start(void)
{
	if (!redirects[DLOPEN].original)
		hp_redirect_resolve(redirects, CALLS);
	return hp_loads_start();
}
