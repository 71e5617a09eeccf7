/* System calls by three routes, and the memory and modules that the tests work on. */
#include <dlfcn.h>
#include <errno.h>
#include <liburing.h>
#include <limits.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hugepin.h>

#include "tests/hazard/system.h"

#ifdef SYS_mmap2
#define SYS_MMAP SYS_mmap2
#else
#define SYS_MMAP SYS_mmap
#endif

enum route route;
size_t page;

__attribute__((constructor)) static void find_page_size(void)
{
	page = (size_t)sysconf(_SC_PAGESIZE);
}

void unmet(const char *file, int line, const char *condition)
{
	dprintf(STDOUT_FILENO, "# %s:%d: not true: %s (%m)\n", file, line, condition);
	_exit(EXIT_FAILURE);
}

long assembly_call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__i386__)
	/* No register is left for the sixth argument, so two values share a pointer. */
	long pair[2] = { number, f };
	long result = (long)pair;

	__asm__ volatile("push %%ebp; mov 4(%%eax), %%ebp; mov (%%eax), %%eax;"
			 "int $0x80; pop %%ebp"
			 : "+a"(result)
			 : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
			 : "memory");
	return result;
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
#else
#error "the hazard tests do not know this architecture's system call instruction"
#endif
}

/* By one of the routes that pass libc's own function by. Failure is -1. */
static long bypass(long number, long a, long b, long c, long d, long e)
{
	long result;

	if (route == ROUTE_SYSCALL)
		return syscall(number, a, b, c, d, e, 0L);
	result = assembly_call(number, a, b, c, d, e, 0);
	return result < 0 && result > -4096 ? -1 : result;
}

static void *as_address(long value)
{
	return (void *)value;
}

void *call_mmap(void *address, size_t length, int protection, int flags, int fd)
{
	if (route == ROUTE_LIBC)
		return mmap(address, length, protection, flags, fd, 0);
	return as_address(
		bypass(SYS_MMAP, (long)address, (long)length, protection, flags, fd));
}

int call_munmap(void *address, size_t length)
{
	if (route == ROUTE_LIBC)
		return munmap(address, length);
	return (int)bypass(SYS_munmap, (long)address, (long)length, 0, 0, 0);
}

void *call_mremap(void *old, size_t old_length, size_t length, int flags, void *to)
{
	if (route == ROUTE_LIBC)
		return mremap(old, old_length, length, flags, to);
	return as_address(bypass(SYS_mremap, (long)old, (long)old_length, (long)length,
				 flags, (long)to));
}

int call_madvise(void *address, size_t length, int advice)
{
	if (route == ROUTE_LIBC)
		return madvise(address, length, advice);
	return (int)bypass(SYS_madvise, (long)address, (long)length, advice, 0, 0);
}

int call_process_madvise(void *address, size_t length, int advice)
{
	/* The range comes second, for the sake of a hook that reads only one. */
	struct iovec ranges[] = { { map_private(page), page }, { address, length } };
	int self = pidfd_open(getpid(), 0);
	ssize_t done;

	require(self >= 0);
	if (route == ROUTE_LIBC)
		done = process_madvise(self, ranges, 2, advice, 0);
	else
		done = bypass(SYS_process_madvise, self, (long)ranges, 2, advice, 0);
	close(self);
	return done == (ssize_t)(page + length) ? 0 : -1;
}

void *call_shmat(int id, void *address, int flags)
{
	if (route == ROUTE_LIBC)
		return shmat(id, address, flags);
	return as_address(bypass(SYS_shmat, id, (long)address, flags, 0, 0));
}

int call_shmdt(void *address)
{
	if (route == ROUTE_LIBC)
		return shmdt(address);
	return (int)bypass(SYS_shmdt, (long)address, 0, 0, 0, 0);
}

int call_brk(void *end)
{
	if (route == ROUTE_LIBC)
		return brk(end);
	return bypass(SYS_brk, (long)end, 0, 0, 0, 0) == (long)end ? 0 : -1;
}

int uring_madvise(void *address, size_t length, int advice, void (*meanwhile)(void))
{
	static struct io_uring ring;
	struct io_uring_cqe *completion;
	int result;

	if (!ring.sq.sqes)
		require(io_uring_queue_init(1, &ring, 0) == 0);
	io_uring_prep_madvise(io_uring_get_sqe(&ring), address, (off_t)length, advice);
	require(io_uring_submit(&ring) == 1);
	while (meanwhile && io_uring_cq_ready(&ring) == 0)
		meanwhile();
	require(io_uring_wait_cqe(&ring, &completion) == 0);
	result = completion->res;
	io_uring_cqe_seen(&ring, completion);
	return result;
}

static char *first_quiet;

/* The kernel hands out addresses downwards, so the foot of a wide gap stays free. */
__attribute__((constructor)) static void find_quiet_addresses(void)
{
	const size_t gap = (sizeof(void *) == 8 ? 8192 : 1024) * MIB;
	char *foot = mmap(NULL, gap, PROT_NONE, PRIVATE_ANONYMOUS, -1, 0);

	require(foot != MAP_FAILED && munmap(foot, gap) == 0);
	first_quiet = foot + (-(uintptr_t)foot & (2 * MIB - 1)) + 4 * MIB;
}

char *quiet_address(void)
{
	static atomic_size_t taken;

	return first_quiet + taken++ * 8 * MIB;
}

char *map_at(char *address, size_t length, int flags, int fd)
{
	require(call_mmap(address, length, READ_WRITE, flags | MAP_FIXED_NOREPLACE, fd) ==
		address);
	return address;
}

char *map_private_at(char *address, size_t length)
{
	return map_at(address, length, PRIVATE_ANONYMOUS, -1);
}

char *map_private(size_t length)
{
	char *address = quiet_address();

	for (size_t taken = 0; taken + 4 * MIB < length; taken += 8 * MIB)
		quiet_address();
	return map_private_at(address, length);
}

char *align_up(char *address)
{
	return address + (-(uintptr_t)address & (page - 1));
}

void make_room_in_heap(void)
{
	void *volatile room;

	require(mallopt(M_TRIM_THRESHOLD, 64 * MIB) &&
		mallopt(M_MMAP_THRESHOLD, 4 * MIB));
	room = malloc(MIB);
	free(room);
}

int new_file(size_t length, unsigned memfd_flags)
{
	int fd = memfd_create("hazard", memfd_flags);

	require(fd >= 0 && ftruncate(fd, (off_t)length) == 0);
	return fd;
}

int new_segment(size_t length, int flags)
{
	int id = shmget(IPC_PRIVATE, length, 0600 | flags);

	/* Linux lets a removed segment be attached while one user is left. */
	require(id >= 0 && shmat(id, quiet_address(), 0) != MAP_FAILED);
	require(shmctl(id, IPC_RMID, NULL) == 0);
	return id;
}

void cover_with_segment(void *(*attach)(int, void *, int), char *address, size_t length)
{
	require(attach(new_segment(length, 0), address, SHM_REMAP) == address);
	/* By assembly, so that no hook makes up for one that missed the attachment. */
	require(assembly_call(SYS_shmdt, (long)address, 0, 0, 0, 0, 0) == 0);
	require(assembly_call(SYS_MMAP, (long)address, (long)length, READ_WRITE,
			      PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			      0) == (long)address);
}

void guard_briefly(int (*advise)(void *, size_t, int), char *address, size_t length)
{
	require(advise(address, length, MADV_GUARD_INSTALL) == 0);
	require(assembly_call(SYS_madvise, (long)address, (long)length, MADV_GUARD_REMOVE,
			      0, 0, 0) == 0);
}

void require_success(int child)
{
	int status;

	require(child > 0 && waitpid(child, &status, __WALL) == child);
	require(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

void in_child(void (*action)(char *), char *argument)
{
	pid_t child = fork();

	if (child == 0) {
		action(argument);
		_exit(EXIT_SUCCESS);
	}
	require_success(child);
}

const char *module_path(const char *name)
{
	static char path[2 * PATH_MAX];
	char program[PATH_MAX] = "";

	require(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0);
	*strrchr(program, '/') = '\0';
	snprintf(path, sizeof(path), "%s/.libs/%s.so", program, name);
	return path;
}

void *open_module(const char *name, int flags)
{
	void *module = dlopen(module_path(name), flags);

	if (!module)
		unmet(__FILE__, __LINE__, dlerror());
	return module;
}

void *find_symbol(void *module, const char *name)
{
	void *symbol = dlsym(module, name);

	require(symbol != NULL);
	return symbol;
}

pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, body, argument) == 0);
	return thread;
}

void join_thread(pthread_t thread)
{
	require(pthread_join(thread, NULL) == 0);
}

bool in_guest(void)
{
	return getenv("HUGEPIN_TEST_GUEST") != NULL;
}

int rounds(int on_hardware)
{
	return in_guest() ? (on_hardware + 9) / 10 : on_hardware;
}

#ifdef HAVE_UCX
__attribute__((constructor)) static void choose_libucm(void)
{
	setenv("HUGEPIN_LIBUCM", UCX_LIBDIR "/libucm.so.0", 0);
	/* UCX would wait 0.4 s for other threads as it loads, and there are none. */
	setenv("UCX_MEM_BISTRO_GRACE_DURATION", "0", 0);
}
#endif

/* In a child, since hooks cannot be taken out again. */
static bool has_hooks(void)
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .watch = HUGEPIN_WATCH_HOOKS };
	struct hugepin_rcache *cache;
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(hugepin_rcache_create(&attr, &cache) == -ELIBACC);
	require(waitpid(child, &status, 0) == child && WIFEXITED(status));
	return WEXITSTATUS(status) == 0;
}

static bool can_map(size_t length, int flags)
{
	void *memory = mmap(NULL, length, READ_WRITE, flags | MAP_ANONYMOUS, -1, 0);

	return memory != MAP_FAILED && munmap(memory, length) == 0;
}

static bool has_guards(void)
{
	return madvise(NULL, 0, MADV_GUARD_INSTALL) == 0;
}

static bool has_process_discard(void)
{
	struct iovec nothing = { 0 };
	int self = pidfd_open(getpid(), 0);
	ssize_t done = process_madvise(self, &nothing, 1, MADV_DONTNEED, 0);

	close(self);
	return done == 0;
}

static bool has_hugetlb(void)
{
	return can_map(16 * MIB, MAP_PRIVATE | MAP_HUGETLB | HUGE_2M);
}

static bool has_thp(void)
{
	return madvise(NULL, 0, MADV_HUGEPAGE) == 0;
}

static bool has_droppable(void)
{
	return can_map(page, MAP_DROPPABLE);
}

const struct need need_guards = { has_guards, "guards came with Linux 6.13", true };
const struct need need_process_discard = { has_process_discard,
					   "process_madvise discards since Linux 6.13",
					   true };
const struct need need_droppable = { has_droppable, "MAP_DROPPABLE came with Linux 6.11",
				     true };
const struct need need_hugetlb = { has_hugetlb, "no free 2 MiB hugepages", false };
const struct need need_hooks = { has_hooks, "no usable libucm", false };
const struct need need_thp = { has_thp, "no transparent hugepages", false };
