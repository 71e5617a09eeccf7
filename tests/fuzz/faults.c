/* The border between the model and the library, beyond which allocations may fail. */
#include <pthread.h>
#include <sys/mman.h>

#include "tests/fuzz/model.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Only the thread that reads the input meets faults, so that a run can be replayed. */
static _Thread_local bool driving, in_library;

void become_driver(bool driver)
{
	driving = driver;
}

bool is_driver(void)
{
	return driving;
}

void enter_model(void)
{
	in_library = false;
	pthread_mutex_lock(&lock);
}

int enter_model_with(int result)
{
	enter_model();
	return result;
}

void leave_model(void)
{
	pthread_mutex_unlock(&lock);
	in_library = driving;
}

bool fault_strikes(struct fault *fault)
{
	if (!driving || !fault->count)
		return false;
	if (fault->skip) {
		fault->skip--;
		return false;
	}
	fault->count--;
	return true;
}

static bool allocation_fails(void)
{
	if (!in_library || !fault_strikes(&model.allocation_fault))
		return false;
	model.allocation_failed = true;
	errno = ENOMEM;
	return true;
}

/* Makefile.inc has the linker send each of these calls here. */
#define WRAP(type, name, failure, parameters, arguments)                         \
	type __real_##name parameters;                                           \
	type __wrap_##name parameters;                                           \
	type __wrap_##name parameters                                            \
	{                                                                        \
		return allocation_fails() ? (failure) : __real_##name arguments; \
	}

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t most), (text, most))
WRAP(int, mprotect, -1, (void *at, size_t length, int prot), (at, length, prot))
WRAP(void *, mmap, MAP_FAILED,
     (void *at, size_t length, int prot, int flags, int fd, long offset),
     (at, length, prot, flags, fd, offset))
WRAP(void *, mmap64, MAP_FAILED,
     (void *at, size_t length, int prot, int flags, int fd, off64_t offset),
     (at, length, prot, flags, fd, offset))
/* clang-format on */
