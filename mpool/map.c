/*
 * Maps a chunk, places it, and faults it in. In that order every limit on hugetlb pages
 * is an error here, and never a SIGBUS later. No file has a name, so none is left behind.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpool/pages.h"

enum { ADDRESS_ATTEMPTS = 100, STRAY_FAULTS = 8 };

size_t hp_base_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* mmap() and memfd_create() encode a page size alike. */
static unsigned page_size_flag(size_t page_size)
{
	return (unsigned)__builtin_ctzl(page_size) << MAP_HUGE_SHIFT;
}

static int open_shared_memory(const struct hp_source *source, size_t length)
{
	unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	struct rlimit limit;
	int fd, err;

	/* ftruncate() would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
		return -EFBIG;
	if (source->backing == HUGEPIN_BACKING_HUGETLB)
		flags |= MFD_HUGETLB | page_size_flag(source->page_size);
	fd = memfd_create("hugepin", flags);
	if (fd < 0)
		return -errno;
	/* Sealed, so that a peer cannot truncate it and make our accesses fault. */
	if (ftruncate(fd, (off_t)length) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
		return fd;
	err = -errno;
	close(fd);
	return err;
}

static int open_file(const struct hp_sources *sources, const struct hp_source *source,
		     struct hp_mapping *mapping)
{
	if (source->directory) {
		mapping->fd = open(source->directory,
				   O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
		return mapping->fd < 0 ? -errno : 0;
	}
	if (!sources->shared)
		return 0;
	mapping->fd = open_shared_memory(source, mapping->length);
	return MIN(mapping->fd, 0);
}

/* An aligned address that was free a moment ago, or NULL. */
static char *find_address(size_t length, size_t alignment)
{
	char *room = mmap(NULL, length + alignment, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (room == MAP_FAILED)
		return NULL;
	munmap(room, length + alignment);
	return (char *)hp_round_down((uintptr_t)room + alignment, alignment);
}

/*
 * Not MAP_FIXED over a reservation: when that fails it leaves a hole, and unmapping the
 * reservation would then hit whatever another thread has mapped there.
 */
static int map_aligned(struct hp_mapping *mapping, size_t alignment, int flags)
{
	for (int attempt = 0; attempt < ADDRESS_ATTEMPTS; attempt++) {
		char *base = find_address(mapping->length, alignment);

		if (!base)
			break;
		base = mmap(base, mapping->length, PROT_READ | PROT_WRITE,
			    flags | MAP_FIXED_NOREPLACE, mapping->fd, 0);
		if (base == MAP_FAILED) {
			if (errno != EEXIST)
				return -errno;
		} else if ((uintptr_t)base & (alignment - 1)) {
			munmap(base, mapping->length);
		} else {
			mapping->base = base;
			return 0;
		}
	}
	return -ENOMEM;
}

int hp_hide_from_children(const struct hp_mapping *mapping)
{
	return madvise(mapping->base, mapping->length, MADV_DONTFORK) < 0 ? -errno : 0;
}

static int populate(const struct hp_mapping *mapping)
{
	if (madvise(mapping->base, mapping->length, MADV_POPULATE_WRITE) == 0)
		return 0;
	return errno == EFAULT ? -ENOMEM : -errno;
}

static size_t count_faults(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return (size_t)usage.ru_minflt;
}

/* The kernel may ignore the advice. The number of faults shows whether it did. */
static int populate_transparent(struct hp_mapping *mapping)
{
	size_t faults;
	int err;

	madvise(mapping->base, mapping->length, MADV_HUGEPAGE);
	faults = count_faults();
	err = populate(mapping);
	faults = count_faults() - faults;
	if (!faults ||
	    faults > 2 * (mapping->length / mapping->page_size) + STRAY_FAULTS) {
		mapping->backing = HUGEPIN_BACKING_BASE;
		mapping->page_size = hp_base_page_size();
	}
	return err;
}

static int fill(const struct hp_placement *placement, struct hp_mapping *mapping,
		int *placed)
{
	int err = hp_hide_from_children(mapping);

	if (err)
		return err;
	*placed = hp_placement_apply(placement, mapping);
	/* io_uring would charge a whole transparent hugepage for a part of one. */
	if (mapping->backing == HUGEPIN_BACKING_BASE)
		madvise(mapping->base, mapping->length, MADV_NOHUGEPAGE);
	err = mapping->backing == HUGEPIN_BACKING_THP ? populate_transparent(mapping) :
							populate(mapping);
	if (!err && !*placed)
		*placed = hp_placement_verify(placement, mapping);
	return err;
}

static void close_file(struct hp_mapping *mapping)
{
	if (mapping->fd >= 0)
		close(mapping->fd);
	mapping->fd = -1;
}

int hp_map(const struct hp_sources *sources, const struct hp_source *source,
	   size_t length, size_t alignment, struct hp_mapping *mapping, int *placed)
{
	int flags = sources->shared ? MAP_SHARED : MAP_PRIVATE;
	int err;

	/* Overcommit may grant this, and populating it would wake the OOM killer. */
	if (length / hp_base_page_size() >= (size_t)sysconf(_SC_PHYS_PAGES))
		return -ENOMEM;
	*mapping = (struct hp_mapping){ .length = length,
					.page_size = source->page_size,
					.backing = source->backing,
					.fd = -1 };
	err = open_file(sources, source, mapping);
	if (err)
		return err;
	if (mapping->fd < 0)
		flags |= MAP_ANONYMOUS;
	if (mapping->fd < 0 && source->backing == HUGEPIN_BACKING_HUGETLB)
		flags |= MAP_HUGETLB | (int)page_size_flag(source->page_size);

	err = map_aligned(mapping, MAX(alignment, source->page_size), flags);
	if (err || !sources->shared)
		close_file(mapping);
	if (err)
		return err;
	err = fill(&sources->placement, mapping, placed);
	if (err)
		hp_unmap(mapping);
	return err;
}

void hp_unmap(const struct hp_mapping *mapping)
{
	/* For other caches: a caller cannot invalidate what the pool unmaps unasked. */
	hugepin_notify_unmap(mapping->base, mapping->length);
	munmap(mapping->base, mapping->length);
	if (mapping->fd >= 0)
		close(mapping->fd);
}

int hugepin_segment_map(int fd, struct iovec *segment)
{
	struct hp_mapping mapping = { .fd = -1 };
	struct stat status;
	int err;

	if (!segment)
		return hp_fail(-EINVAL, "segment is NULL");
	if (fstat(fd, &status) < 0)
		return hp_fail(-EBADF, "descriptor %d is not open", fd);
	if (!S_ISREG(status.st_mode) || status.st_size <= 0 ||
	    status.st_size > PTRDIFF_MAX)
		return hp_fail(-EINVAL, "descriptor %d is not a pool's chunk", fd);

	mapping.length = (size_t)status.st_size;
	mapping.base =
		mmap(NULL, mapping.length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping.base == MAP_FAILED) {
		err = -errno;
		goto fail;
	}
	err = hp_hide_from_children(&mapping);
	if (!err)
		err = populate(&mapping);
	if (err)
		goto unmap;
	*segment = (struct iovec){ mapping.base, mapping.length };
	return 0;

unmap:
	hp_unmap(&mapping);
fail:
	return hp_fail(err, "cannot map descriptor %d: %s", fd, strerrordesc_np(-err));
}

int hugepin_segment_unmap(const struct iovec *segment)
{
	if (segment && segment->iov_base)
		hugepin_notify_unmap(segment->iov_base, segment->iov_len);
	if (!segment || !segment->iov_base ||
	    munmap(segment->iov_base, segment->iov_len) < 0)
		return hp_fail(-EINVAL, "segment is not from hugepin_segment_map()");
	return 0;
}
