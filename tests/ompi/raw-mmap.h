/* An mmap that bypasses libc, and so Open MPI's hooks, as some runtimes' does. */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Fresh pages, over @at unless it is NULL; or MAP_FAILED. */
static inline char *raw_mmap(char *at, size_t length)
{
#ifdef SYS_mmap2
	const long number = SYS_mmap2;
#else
	const long number = SYS_mmap;
#endif

	return (char *)syscall(number, at, length, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1,
			       0L);
}
