/*
 * Wrappers for the libc calls that the kernel does not report: MADV_GUARD_INSTALL and
 * SHM_REMAP, which drop pages with no event; the making of threads; and dlopen() and
 * dlsym(), which bring new callers of these. munmap() is wrapped only for speed.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <threads.h>
#include <unistd.h>

#include "rcache/watch/internal.h"
#include "rcache/watch/object.h"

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
	MUNMAP,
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

_Static_assert((int)CALLS <= HP_MOST_REDIRECTS, "a scan has room for each");

/* The function that wrapper number @n of @call passes it on to. */
#define TARGET(call, function, n) ((__typeof__(&(function)))redirects[call].targets[n])

/* glibc 2.35 does not declare it. */
typedef ssize_t process_madvise_fn(int pidfd, const struct iovec *ranges, size_t count,
				   int advice, unsigned flags);

/* The wrappers share one copy of each of these. */
#define SHARED __attribute__((noinline)) static

static void report(struct hp_range range)
{
	if (hp_monitor_is_running())
		hp_log_report(range);
}

static void after_advice(uintptr_t address, size_t length, int advice)
{
	if (advice == GUARD_INSTALL && length)
		report(hp_range_at(address, length));
}

static void after_process_advice(int advice)
{
	if (advice == GUARD_INSTALL)
		report(HP_EVERYWHERE);
}

static void after_attach(int flags)
{
	if (flags & SHM_REMAP)
		report(HP_EVERYWHERE);
}

static void before_clone(uint64_t flags)
{
	if ((flags & CLONE_VM) && !(flags & CLONE_VFORK))
		hp_alone_end(true);
}

SHARED int wrap_advice(__typeof__(&madvise) target, void *address, size_t length,
		       int advice)
{
	int result = target(address, length, advice);

	after_advice((uintptr_t)address, length, advice);
	return result;
}

SHARED ssize_t wrap_process_madvise(size_t n, int pidfd, const struct iovec *ranges,
				    size_t count, int advice, unsigned flags)
{
	ssize_t result = ((process_madvise_fn *)redirects[PROCESS_MADVISE].targets[n])(
		pidfd, ranges, count, advice, flags);

	after_process_advice(advice);
	return result;
}

SHARED void *wrap_shmat(size_t n, int segment, const void *address, int flags)
{
	void *result = TARGET(SHMAT, shmat, n)(segment, address, flags);

	after_attach(flags);
	return result;
}

/* Like libc, the variadic wrappers pass on as many arguments as there could be. */
__attribute__((no_sanitize("address"))) SHARED int
wrap_clone(size_t n, int (*run)(void *), void *stack, int flags, void *argument,
	   va_list list)
{
	_Atomic pid_t *sharer = NULL;
	void *more[3];
	int result;

	for (size_t i = 0; i < HP_COUNT(more); i++)
		more[i] = va_arg(list, void *);
	before_clone((unsigned)flags);
	if ((flags & (CLONE_VM | CLONE_VFORK | CLONE_THREAD)) == CLONE_VM)
		sharer = hp_tasks_expect_sharer();
	result = TARGET(CLONE, clone, n)(run, stack, flags, argument, more[0], more[1],
					 more[2]);
	if (sharer)
		*sharer = MAX(result, 0);
	return result;
}

__attribute__((no_sanitize("address"))) SHARED void *wrap_mremap(size_t n, void *address,
								 size_t length,
								 size_t new_length,
								 int flags, va_list list)
{
	void *place = flags & ~MREMAP_MAYMOVE ? va_arg(list, void *) : NULL;

	if (!(flags & ~MREMAP_MAYMOVE) || !hp_ucm_breaks_mremap() ||
	    !hp_redirect_is_own(&redirects[MREMAP], n))
		return TARGET(MREMAP, mremap, n)(address, length, new_length, flags,
						 place);
	hp_ucm_announce_unmap(address, length);
	if (flags & MREMAP_FIXED)
		hp_ucm_announce_unmap(place, new_length);
	return (void *)syscall(SYS_mremap, address, length, new_length, flags, place);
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

__attribute__((no_sanitize("address"))) SHARED long wrap_syscall(size_t n, long number,
								 va_list list)
{
	long arguments[6], result;

	for (size_t i = 0; i < HP_COUNT(arguments); i++)
		arguments[i] = va_arg(list, long);
	/* clone3() has its flags behind a pointer that may be bad: assume the worst. */
	if (number == SYS_clone || number == SYS_clone3)
		before_clone(number == SYS_clone ? (uint64_t)arguments[0] : CLONE_VM);
	result = TARGET(SYSCALL, syscall, n)(number, arguments[0], arguments[1],
					     arguments[2], arguments[3], arguments[4],
					     arguments[5]);
	after_syscall(number, arguments);
	return result;
}

SHARED void before_dlmopen(Lmid_t space)
{
	/* Another namespace has another libc, whose threads ours does not count. */
	if (space != LM_ID_BASE)
		hp_alone_end(true);
	hp_loads_before_load();
}

/* Not strcmp(), whose interposer may be the one who calls dlsym(). */
static bool is_named(const char *name, const char *wanted)
{
	while (*wanted && *name == *wanted)
		name++, wanted++;
	return *name == *wanted;
}

static bool is_in_libc(uintptr_t function)
{
	return hp_object_at((void *)function) == hp_object_at(gnu_get_libc_version());
}

/*
 * Whoever hooks memory calls needs libc's own functions, to patch them. They are known by
 * asking RTLD_NEXT for mmap() or munmap() first.
 */
static bool hooks_memory(void *handle, const char *name, const void *caller)
{
	static HP_FAST_TLS const struct link_map *hooker;

	if (handle == RTLD_NEXT && (is_named(name, "mmap") || is_named(name, "munmap")))
		hooker = hp_object_at(caller);
	return hooker && hooker == hp_object_at(caller);
}

/* The wrapper for dlsym() to give out, if any. */
SHARED void *wrapper_for(size_t n, void *handle, const char *name, const void *caller)
{
	bool is_relative = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
	const struct hp_redirect *wanted = NULL;

	hp_loads_before_lookup();
	if (!name || hooks_memory(handle, name, caller))
		return NULL;
	for (size_t i = 0; i <= LAST_TO_DROP_PAGES; i++) {
		if (is_named(name, redirects[i].name))
			wanted = &redirects[i];
	}
	if (!wanted || (is_relative && !hp_redirect_is_own(&redirects[DLSYM], n)))
		return NULL;
	/* What is next depends on the caller, unless nothing comes before libc. */
	if (handle == RTLD_NEXT && !is_in_libc(wanted->definition))
		return NULL;
	return (void *)hp_redirect_wrapper_of(
		wanted, (uintptr_t)TARGET(DLSYM, dlsym,
					  n)(is_relative ? RTLD_DEFAULT : handle, name));
}

#define RETURN_WITH_REST(last, call)      \
	va_list list;                     \
	va_start(list, last);             \
	__typeof__(call) result = (call); \
	va_end(list);                     \
	return result

/* C has no closures, so each target takes a set of functions that know its number. */
#define DEFINE_WRAPPERS(unused, n)                                                       \
	static int madvise_##n(void *address, size_t length, int advice)                 \
	{                                                                                \
		return wrap_advice(TARGET(MADVISE, madvise, n), address, length,         \
				   advice);                                              \
	}                                                                                \
	static int posix_madvise_##n(void *address, size_t length, int advice)           \
	{                                                                                \
		return wrap_advice(TARGET(POSIX_MADVISE, posix_madvise, n), address,     \
				   length, advice);                                      \
	}                                                                                \
	static ssize_t process_madvise_##n(int pidfd, const struct iovec *ranges,        \
					   size_t count, int advice, unsigned flags)     \
	{                                                                                \
		return wrap_process_madvise(n, pidfd, ranges, count, advice, flags);     \
	}                                                                                \
	static void *shmat_##n(int segment, const void *address, int flags)              \
	{                                                                                \
		return wrap_shmat(n, segment, address, flags);                           \
	}                                                                                \
	static long syscall_##n(long number, ...)                                        \
	{                                                                                \
		RETURN_WITH_REST(number, wrap_syscall(n, number, list));                 \
	}                                                                                \
	static int munmap_##n(void *address, size_t length)                              \
	{                                                                                \
		hp_unwatch_before_unmap(address, length);                                \
		return TARGET(MUNMAP, munmap, n)(address, length);                       \
	}                                                                                \
	static void *mremap_##n(void *address, size_t length, size_t new_length,         \
				int flags, ...)                                          \
	{                                                                                \
		RETURN_WITH_REST(flags, wrap_mremap(n, address, length, new_length,      \
						    flags, list));                       \
	}                                                                                \
	static int pthread_create_##n(pthread_t *thread, const pthread_attr_t *attr,     \
				      void *(*run)(void *), void *argument)              \
	{                                                                                \
		hp_alone_end(false);                                                     \
		return TARGET(PTHREAD_CREATE, pthread_create, n)(thread, attr, run,      \
								 argument);              \
	}                                                                                \
	static int thrd_create_##n(thrd_t *thread, thrd_start_t run, void *argument)     \
	{                                                                                \
		hp_alone_end(false);                                                     \
		return TARGET(THRD_CREATE, thrd_create, n)(thread, run, argument);       \
	}                                                                                \
	static int clone_##n(int (*run)(void *), void *stack, int flags, void *argument, \
			     ...)                                                        \
	{                                                                                \
		RETURN_WITH_REST(argument,                                               \
				 wrap_clone(n, run, stack, flags, argument, list));      \
	}                                                                                \
	JUMPING_FUNCTION static void *dlsym_##n(void *restrict handle,                   \
						const char *restrict name)               \
	{                                                                                \
		void *wrapper =                                                          \
			wrapper_for(n, handle, name, __builtin_return_address(0));       \
		if (wrapper)                                                             \
			return wrapper;                                                  \
		JUMP TARGET(DLSYM, dlsym, n)(handle, name);                              \
	}                                                                                \
	JUMPING_FUNCTION static void *dlmopen_##n(Lmid_t space, const char *file,        \
						  int mode)                              \
	{                                                                                \
		before_dlmopen(space);                                                   \
		JUMP TARGET(DLMOPEN, dlmopen, n)(space, file, mode);                     \
	}                                                                                \
	JUMPING_FUNCTION static void *dlopen_##n(const char *file, int mode)             \
	{                                                                                \
		hp_loads_before_load();                                                  \
		JUMP TARGET(DLOPEN, dlopen, n)(file, mode);                              \
	}

/* clang-format off */
#define EACH_WRAPPER(F, x) \
	F(x, 0) F(x, 1) F(x, 2) F(x, 3) F(x, 4) F(x, 5) F(x, 6) F(x, 7) \
	F(x, 8) F(x, 9) F(x, 10) F(x, 11) F(x, 12) F(x, 13) F(x, 14) F(x, 15)
/* clang-format on */

EACH_WRAPPER(DEFINE_WRAPPERS, )

#define WRAPPER(function, n) (void (*)(void)) function##_##n,
#define REDIRECT(function)                                                         \
	{                                                                          \
		.name = #function, .wrappers = { EACH_WRAPPER(WRAPPER, function) } \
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
	[MUNMAP] = REDIRECT(munmap),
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
	return hp_loads_start(hp_redirect_resolve(redirects, CALLS));
}
