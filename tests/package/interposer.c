/* A preloaded tool of the simple kind, which looks libc's function up on every call. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define REAL(handle, function) ((__typeof__(&(function)))dlsym(handle, #function))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int strcmp(const char *one, const char *other)
{
	return REAL(RTLD_NEXT, strcmp)(one, other);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	return REAL(dlopen("libc.so.6", RTLD_LAZY), clock_gettime)(clock, now);
}

int munmap(void *address, size_t length)
{
	puts("the interposer saw munmap");
	return REAL(RTLD_NEXT, munmap)(address, length);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
