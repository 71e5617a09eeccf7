/* Allocates, frees and remaps message buffers. */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <hugepin.h>

#include "tools/hpstress/buffer.h"
#include "tools/hpstress/job.h"

#ifdef SYS_mmap2
#define RAW_MMAP SYS_mmap2
#else
#define RAW_MMAP SYS_mmap
#endif

enum { MMAP_THRESHOLD = 128 * 1024, MAX_SHIFT = 4096 };

/* Constant between buffers_open() and buffers_close(). */
static const struct plan *plan;
static struct hugepin_mpool *pool;
static size_t page_size;

void buffers_open(const struct plan *chosen)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr) };

	plan = chosen;
	page_size = (size_t)sysconf(_SC_PAGESIZE);
	/* Left to itself, glibc soon stops giving large blocks back to the kernel. */
	if (plan->buffers == BUFFERS_FREED)
		mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	if (plan->memory == MEMORY_POOL && hugepin_mpool_create(&attr, &pool))
		job_fail(JOB_ERROR, "--memory pool: %s", hugepin_last_error());
}

void buffers_close(void)
{
	if (pool)
		hugepin_mpool_destroy(pool);
}

bool buffers_stay(void)
{
	return plan->buffers == BUFFERS_REUSED && !plan->unaligned;
}

/* A buffer that will be remapped has its pages to itself. */
static size_t allocation_length(const struct buffer *buffer)
{
	size_t length = (size_t)buffer->length + (plan->unaligned ? MAX_SHIFT : 0);

	if (!length)
		length = 1;
	if (plan->buffers == BUFFERS_REMAPPED)
		return (length + page_size - 1) / page_size * page_size;
	return length;
}

static void *allocate(size_t length)
{
	void *memory;

	if (plan->memory == MEMORY_POOL)
		return hugepin_mpool_alloc(pool, length, 0, &memory) ? NULL : memory;
	if (plan->memory == MEMORY_MPI)
		return MPI_Alloc_mem((MPI_Aint)length, MPI_INFO_NULL, &memory) ? NULL :
										 memory;
	if (plan->buffers == BUFFERS_REMAPPED)
		return aligned_alloc(page_size, length);
	return malloc(length);
}

void buffer_release(struct buffer *buffer)
{
	if (!buffer->allocation)
		return;
	if (plan->memory == MEMORY_POOL)
		hugepin_mpool_free(pool, buffer->allocation);
	else if (plan->memory == MEMORY_MPI)
		MPI_Free_mem(buffer->allocation);
	else
		free(buffer->allocation);
	buffer->allocation = NULL;
}

/* Goes around mmap(), as some allocators and runtimes do: hooks on it see nothing. */
static bool replace_pages(const struct buffer *buffer)
{
	long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	if (syscall(RAW_MMAP, buffer->allocation, allocation_length(buffer),
		    (long)(PROT_READ | PROT_WRITE), flags, -1L, 0L) != -1)
		return true;
	job_fail(JOB_ERROR, "rank %d cannot remap a buffer: %s", job.rank,
		 strerror(errno));
	return false;
}

static bool acquire(struct buffer *buffer)
{
	if (buffer->length <= PTRDIFF_MAX - MAX_SHIFT - page_size)
		buffer->allocation = allocate(allocation_length(buffer));
	if (buffer->allocation)
		return true;
	job_fail(JOB_ERROR, "rank %d cannot get a buffer of %" PRIu64 " bytes from %s",
		 job.rank, buffer->length, memory_names[plan->memory]);
	return false;
}

unsigned char *buffer_renew(struct buffer *buffer, uint64_t random)
{
	/* An odd number of elements, so that no wider alignment holds. */
	size_t shift = ((size_t)(random % MAX_SHIFT) / buffer->alignment | 1) *
		       buffer->alignment;

	if (plan->buffers == BUFFERS_FREED)
		buffer_release(buffer);
	if (!buffer->allocation && !acquire(buffer))
		return NULL;
	if (plan->buffers == BUFFERS_REMAPPED && !replace_pages(buffer))
		return NULL;
	return (unsigned char *)buffer->allocation + (plan->unaligned ? shift : 0);
}
