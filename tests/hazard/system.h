/* What these tests ask of the system: calls by three routes, memory, and what it has. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/uio.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif
#ifndef MAP_DROPPABLE
#define MAP_DROPPABLE 0x08
#endif

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define HUGE_2M (21 << MAP_HUGE_SHIFT) /* for mmap, memfd_create and shmget alike */
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define PRIVATE_ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* Ends the process as failed unless @condition holds. */
#define require(condition) ((condition) ? (void)0 : unmet(__FILE__, __LINE__, #condition))
_Noreturn void unmet(const char *file, int line, const char *condition);

/* How the call_*() functions reach the kernel. */
enum route {
	ROUTE_LIBC, /* libc's function of that name */
	ROUTE_SYSCALL, /* libc's syscall() */
	ROUTE_ASSEMBLY, /* the system call instruction */
	ROUTE_COUNT,
};

extern enum route route;
extern size_t page;

/* Touches neither libc nor errno, so a bare clone() may call it. Returns -errno. */
long assembly_call(long number, long a, long b, long c, long d, long e, long f);

/* As libc's, by the current route, but errno means nothing. */
void *call_mmap(void *address, size_t length, int protection, int flags, int fd);
int call_munmap(void *address, size_t length);
void *call_mremap(void *old, size_t old_length, size_t length, int flags, void *to);
int call_madvise(void *address, size_t length, int advice);
int call_process_madvise(void *address, size_t length, int advice);
void *call_shmat(int id, void *address, int flags);
int call_shmdt(void *address);
int call_brk(void *end);

/* Has a kernel worker do it. @meanwhile, if given, is called until then. */
int uring_madvise(void *address, size_t length, int advice, void (*meanwhile)(void));

/*
 * The middle of 8 MiB without mappings, on a 2 MiB boundary, and so far from the others
 * that no allocation will fill a hole there.
 */
char *quiet_address(void);

/* Maps memory for reading and writing at @address, which is free. */
char *map_at(char *address, size_t length, int flags, int fd);

/* The same, for private anonymous memory. */
char *map_private_at(char *address, size_t length);
char *map_private(size_t length);

char *align_up(char *address);

/* Gives malloc room now, so that it leaves the break to the caller for a while. */
void make_room_in_heap(void);

int new_file(size_t length, unsigned memfd_flags);

/* A System V segment that goes away with the process. */
int new_segment(size_t length, int flags);

/* Covers the range with a new segment, and then with private memory again. */
void cover_with_segment(void *(*attach)(int, void *, int), char *address, size_t length);

/* Installs guards, which drops the pages, and takes them away again. */
void guard_briefly(int (*advise)(void *, size_t, int), char *address, size_t length);

/* Runs @action in a child of fork(), which must then exit with 0. */
void in_child(void (*action)(char *), char *argument);
void require_success(int child);

/* The path of a module that was built for these tests, valid until the next call. */
const char *module_path(const char *name);
void *open_module(const char *name, int flags);
void *find_symbol(void *module, const char *name);

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);

bool in_guest(void);

/* A tenth in the guest: emulation is slower, and a race's window wider by as much. */
int rounds(int on_hardware);

/* Something that not every machine has. */
struct need {
	bool (*met)(void);
	const char *lack;
	bool of_kernel; /* the guest is excused from it too */
};

extern const struct need need_guards, need_process_discard, need_hugetlb, need_thp;
extern const struct need need_droppable, need_hooks;
