/* Work in which gets have to pin. */
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "bench/backend.h"
#include "bench/buffers.h"
#include "bench/timer.h"
#include "bench/work.h"

/* A cache has room for one in so many of work_miss()'s buffers. */
enum { BUFFERS_PER_SLOT = 8 };
enum { MISSES_PER_SEARCH = 16 };

struct misses {
	struct subject subject;
	struct buffers buffers;
	size_t done;
};

static double time_misses(struct misses *misses, void (*run)(void *misses, size_t count),
			  size_t warm_up)
{
	const struct timed_loop loop = { run, misses, 0, warm_up };
	uint64_t pins = backend_counts().pins;
	double time = timer_repeat(misses->subject.job, &loop);

	pins = backend_counts().pins - pins;
	if (pins < misses->done)
		fail("%zu gets made only %" PRIu64 " pins", misses->done, pins);
	return time;
}

static void use_in_turn(void *context, size_t count)
{
	struct misses *misses = context;
	size_t next = misses->done % misses->buffers.count;

	misses->done += count;
	while (count-- > 0) {
		const struct iovec *buffer = &misses->buffers.each[next];

		subject_use(&misses->subject, buffer->iov_base, buffer->iov_len);
		if (++next == misses->buffers.count)
			next = 0;
	}
}

/* Invalidating a byte that is in no buffer makes a cache search its regions. */
static void use_and_search(void *context, size_t count)
{
	struct misses *misses = context;

	while (count-- > 0) {
		use_in_turn(misses, 1);
		if (misses->done % MISSES_PER_SEARCH == 0)
			subject_invalidate(&misses->subject,
					   misses->buffers.arena.iov_base, 1);
	}
}

/* The cache holds count regions of up to size bytes. */
static double time_evictions(const struct job *job,
			     void (*run)(void *misses, size_t count))
{
	const struct subject_options options = { .max_regions = job->load.count };
	struct misses misses = { 0 };
	struct job wider = *job;
	double time;

	wider.load.count *= BUFFERS_PER_SLOT;
	subject_open(&misses.subject, &wider, &options);
	misses.buffers = buffers_create(&misses.subject);
	time = time_misses(&misses, run, 2 * job->load.count);
	if (backend_counts().unpins == 0)
		fail("nothing was evicted");
	return time;
}

double work_miss(const struct job *job)
{
	return time_evictions(job, use_in_turn);
}

double work_miss_searched(const struct job *job)
{
	return time_evictions(job, use_and_search);
}

static void touch_and_use(struct misses *misses, char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += misses->subject.page_size)
		memory[offset] = 1;
	subject_use(&misses->subject, memory, size);
	misses->done++;
}

static void map_use_unmap(void *context, size_t count)
{
	struct misses *misses = context;
	size_t size = misses->subject.job->load.size;

	while (count-- > 0) {
		char *memory = must_map(NULL, size);

		touch_and_use(misses, memory, size);
		munmap(memory, size);
	}
}

static void malloc_use_free(void *context, size_t count)
{
	struct misses *misses = context;
	size_t size = misses->subject.job->load.size;

	while (count-- > 0) {
		char *memory = subject_alloc(&misses->subject, size);

		touch_and_use(misses, memory, size);
		free(memory);
	}
}

static double time_new_buffers(const struct job *job,
			       void (*run)(void *misses, size_t count))
{
	/* A cache may unpin the old buffer only after it has pinned the new one. */
	const struct subject_options options = { .real_pins = 2 * job->load.size };
	struct misses misses = { 0 };

	subject_open(&misses.subject, job, &options);
	return time_misses(&misses, run, 3);
}

double work_remap(const struct job *job)
{
	return time_new_buffers(job, map_use_unmap);
}

double work_remap_malloc(const struct job *job)
{
	/* glibc's first threshold, which it would otherwise raise after one round. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	return time_new_buffers(job, malloc_use_free);
}

static void replace_and_use(void *context, size_t count)
{
	struct misses *misses = context;

	for (; count > 0; count--, misses->done++) {
		const struct iovec *buffer =
			&misses->buffers.each[misses->done % misses->buffers.count];

		must_map(buffer->iov_base, buffer->iov_len);
		subject_use(&misses->subject, buffer->iov_base, buffer->iov_len);
	}
}

/* The process has count mappings: buffers, and the inaccessible gaps between them. */
double work_mappings(const struct job *job)
{
	struct misses misses = { 0 };
	struct job halved = *job;
	struct buffers *buffers = &misses.buffers;

	halved.load.count /= 2;
	subject_open(&misses.subject, &halved, NULL);
	*buffers = buffers_create_whole(&misses.subject);
	if (mprotect(buffers->arena.iov_base, buffers->arena.iov_len, PROT_NONE) < 0)
		fail("mprotect: %s", strerror(errno));
	for (size_t i = 0; i < buffers->count; i++)
		if (mprotect(buffers->each[i].iov_base, buffers->each[i].iov_len,
			     PROT_READ | PROT_WRITE) < 0)
			unavailable("vm.max_map_count is below %zu", job->load.count);
	return time_misses(&misses, replace_and_use, 3);
}

/* Has this process's PROCMAP_QUERY answered as a kernel before 6.11 would. */
static void hide_procmap_query(void)
{
	const unsigned query = _IOWR('f', 17, char[104]);
	const unsigned low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 (unsigned)offsetof(struct seccomp_data, args[1]) + low_half),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, query, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOTTY),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { sizeof(steps) / sizeof(steps[0]), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0 ||
	    prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) < 0)
		unavailable("no seccomp filter: %s", strerror(errno));
}

double work_mappings_no_query(const struct job *job)
{
	hide_procmap_query();
	return work_mappings(job);
}

/* A window of size bytes moves over count MiB, by half its size or up to that. */
static double slide(const struct job *job, bool random_steps)
{
	size_t size = job->load.size, walk;
	struct subject subject;
	char *memory;

	if (__builtin_mul_overflow(job->load.count, MIB, &walk))
		unavailable("needs a larger address space");
	memory = must_map(NULL, walk);
	subject_open(&subject, job, NULL);
	for (size_t at = 0; at + size <= walk;
	     at += random_steps ? 1 + subject_random(&subject, size / 2) : size / 2)
		subject_use(&subject, memory + at, size);
	return (double)backend_counts().bytes / (double)walk;
}

double work_window(const struct job *job)
{
	return slide(job, true);
}

double work_half_window(const struct job *job)
{
	return slide(job, false);
}
