/* Ways to change shared, file-backed and hugetlb memory, also from another process. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/shm.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"

#define HUGEPAGE (2 * MIB)

enum {
	PRIVATE_HUGE = PRIVATE_ANONYMOUS | MAP_HUGETLB | HUGE_2M,
	SHARED = WAY_UNWATCHABLE,
	ROUTED_SHARED = WAY_ROUTED | WAY_UNWATCHABLE,
};

/* What is behind the buffer. */
static int file, segment;
static size_t size;

static char *map_file(size_t length, unsigned memfd_flags, int flags)
{
	size = length;
	file = new_file(size, memfd_flags);
	return map_at(quiet_address(), size, flags, file);
}

static char *place_on_file(void)
{
	return map_file(BUFFER_SIZE, 0, MAP_SHARED);
}

static char *place_on_private_file(void)
{
	return map_file(BUFFER_SIZE, 0, MAP_PRIVATE);
}

static char *place_on_shared(void)
{
	size = BUFFER_SIZE;
	return map_at(quiet_address(), size, MAP_SHARED | MAP_ANONYMOUS, -1);
}

static char *attach(char *address, int flags)
{
	segment = new_segment(size, flags);
	require(call_shmat(segment, address, 0) == address);
	return address;
}

static char *place_on_segment(void)
{
	size = BUFFER_SIZE;
	return attach(quiet_address(), 0);
}

/* A cache must not go on believing that this address has private memory. */
static char *place_on_file_over_cached(void)
{
	char *buffer = place_private();
	char *shared = place_on_file();

	prime(buffer);
	require(call_mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, buffer) ==
		buffer);
	return buffer;
}

static void truncate_file(char *buffer)
{
	(void)buffer;
	require(ftruncate(file, 0) == 0 && ftruncate(file, (off_t)size) == 0);
}

static void open_truncating(char *buffer)
{
	char path[32];

	(void)buffer;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	require(ftruncate(open(path, O_RDWR | O_TRUNC), (off_t)size) == 0);
}

static void punch(char *buffer)
{
	(void)buffer;
	require(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  (off_t)size) == 0);
}

static void remove_pages(char *buffer)
{
	require(call_madvise(buffer, size, MADV_REMOVE) == 0);
}

static void remove_by_uring(char *buffer)
{
	require(uring_madvise(buffer, size, MADV_REMOVE, NULL) == 0);
}

static void remove_through_twin(char *buffer)
{
	(void)buffer;
	remove_pages(map_at(quiet_address(), size, MAP_SHARED, file));
}

static void truncate_in_child(char *buffer)
{
	in_child(truncate_file, buffer);
}

static void punch_in_child(char *buffer)
{
	in_child(punch, buffer);
}

static void remove_in_child(char *buffer)
{
	in_child(remove_pages, buffer);
}

static void rearrange(char *buffer)
{
	require(ftruncate(file, (off_t)(size + page)) == 0);
	require(remap_file_pages(buffer, page, 0, size / page, 0) == 0);
}

static void attach_another(char *buffer)
{
	require(call_shmdt(buffer) == 0);
	attach(buffer, 0);
}

static void detach_and_map(char *buffer)
{
	require(call_shmdt(buffer) == 0);
	map_private_at(buffer, size);
}

const struct way shared_ways[] = {
	{ "shmdt, then another segment", ROUTED_SHARED, .replace = attach_another,
	  .place = place_on_segment },
	{ "shmdt, then mmap", ROUTED_SHARED, .replace = detach_and_map,
	  .place = place_on_segment },
	{ "MADV_REMOVE of a segment", ROUTED_SHARED, .replace = remove_pages,
	  .place = place_on_segment },
	{ "MADV_REMOVE of a segment by another process", SHARED,
	  .replace = remove_in_child, .place = place_on_segment },
	{ "munmap of shared memory", ROUTED_SHARED, .replace = unmap_and_map,
	  .place = place_on_shared },
	{ "MADV_REMOVE of shared memory", ROUTED_SHARED, .replace = remove_pages,
	  .place = place_on_shared },
	{ "MADV_REMOVE by io_uring", SHARED, .replace = remove_by_uring,
	  .place = place_on_shared },
	{ "MADV_REMOVE by another process", SHARED, .replace = remove_in_child,
	  .place = place_on_shared },
	{ "MADV_REMOVE through a second mapping", SHARED, .replace = remove_through_twin,
	  .place = place_on_file },
	{ "remap_file_pages", SHARED, .replace = rearrange, .place = place_on_file },
	{ "ftruncate", SHARED, .replace = truncate_file, .place = place_on_file },
	{ "ftruncate by another process", SHARED, .replace = truncate_in_child,
	  .place = place_on_file },
	{ "ftruncate under a private mapping", SHARED, .replace = truncate_file,
	  .place = place_on_private_file },
	{ "ftruncate of a file that took a cached address", SHARED,
	  .replace = truncate_file, .place = place_on_file_over_cached },
	{ "open with O_TRUNC", SHARED, .replace = open_truncating,
	  .place = place_on_file },
	{ "a punched hole", SHARED, .replace = punch, .place = place_on_file },
	{ "a hole punched by another process", SHARED, .replace = punch_in_child,
	  .place = place_on_file },
	{ "MADV_DONTNEED of a private file mapping", ROUTED_SHARED, .replace = discard,
	  .place = place_on_private_file },
	{ 0 },
};

static char *place_on_hugepage(void)
{
	return map_at(quiet_address(), HUGEPAGE, PRIVATE_HUGE, -1);
}

static char *place_on_second_hugepage(void)
{
	return map_at(quiet_address(), 2 * HUGEPAGE, PRIVATE_HUGE, -1) + HUGEPAGE;
}

/* Far from the hugepage's start, which is all that a short length seems to reach. */
static char *place_deep_in_hugepage(void)
{
	return place_on_hugepage() + MIB;
}

static char *place_on_shared_hugepage(void)
{
	size = HUGEPAGE;
	return map_at(quiet_address(), size,
		      MAP_SHARED | MAP_ANONYMOUS | MAP_HUGETLB | HUGE_2M, -1);
}

static char *place_on_huge_file(void)
{
	return map_file(HUGEPAGE, MFD_HUGETLB | HUGE_2M, MAP_SHARED);
}

static char *place_on_private_huge_file(void)
{
	return map_file(HUGEPAGE, MFD_HUGETLB | HUGE_2M, MAP_PRIVATE);
}

static char *place_on_huge_segment(void)
{
	size = HUGEPAGE;
	return attach(quiet_address(), SHM_HUGETLB | HUGE_2M);
}

static char *hugepage_of(char *buffer)
{
	return buffer - (uintptr_t)buffer % HUGEPAGE;
}

static char *place_where_hugepage_fits(void)
{
	return map_private(HUGEPAGE) + MIB;
}

static void unmap_hugepage(char *buffer)
{
	require(call_munmap(buffer, HUGEPAGE) == 0);
	map_at(buffer, HUGEPAGE, PRIVATE_HUGE, -1);
}

static void discard_hugepage(char *buffer)
{
	require(call_madvise(buffer, HUGEPAGE, MADV_DONTNEED) == 0);
}

static void map_hugepage_over(char *buffer)
{
	char *start = hugepage_of(buffer);

	require(call_mmap(start, page, READ_WRITE, PRIVATE_HUGE | MAP_FIXED, -1) ==
		start);
}

static void move_hugepage_away(char *buffer)
{
	char *start = hugepage_of(buffer);
	char *to = quiet_address();

	require(call_mremap(start, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	map_at(start, HUGEPAGE, PRIVATE_HUGE, -1);
}

/* The segment says that it has one byte, and covers a hugepage. */
static void attach_hugepage_over(char *buffer)
{
	char *start = hugepage_of(buffer);

	require(call_shmat(new_segment(1, SHM_HUGETLB | HUGE_2M), start, SHM_REMAP) ==
		start);
}

const struct way hugetlb_ways[] = {
	{ "munmap of a hugepage", WAY_ROUTED, .replace = unmap_hugepage,
	  .place = place_on_hugepage, .need = &need_hugetlb },
	{ "munmap of the second hugepage", WAY_ROUTED, .replace = unmap_hugepage,
	  .place = place_on_second_hugepage, .need = &need_hugetlb },
	{ "MADV_DONTNEED of a hugepage", WAY_ROUTED, .replace = discard_hugepage,
	  .place = place_on_hugepage, .need = &need_hugetlb },
	{ "MAP_FIXED of a hugepage, rounded up", WAY_ROUTED, .replace = map_hugepage_over,
	  .place = place_where_hugepage_fits, .need = &need_hugetlb },
	{ "MAP_FIXED over a hugepage, rounded up", WAY_ROUTED,
	  .replace = map_hugepage_over, .place = place_deep_in_hugepage,
	  .need = &need_hugetlb },
	{ "mremap of a hugepage, rounded up", WAY_ROUTED, .replace = move_hugepage_away,
	  .place = place_deep_in_hugepage, .need = &need_hugetlb },
	{ "SHM_REMAP of a hugepage, rounded up", WAY_ROUTED | WAY_UNSEEN,
	  .replace = attach_hugepage_over, .place = place_where_hugepage_fits,
	  .need = &need_hugetlb },
	{ "shmdt of a hugepage", ROUTED_SHARED, .replace = detach_and_map,
	  .place = place_on_huge_segment, .need = &need_hugetlb },
	{ "MADV_REMOVE of a hugepage by another process", SHARED,
	  .replace = remove_in_child, .place = place_on_shared_hugepage,
	  .need = &need_hugetlb },
	{ "ftruncate of a hugetlbfs file", SHARED, .replace = truncate_file,
	  .place = place_on_huge_file, .need = &need_hugetlb },
	{ "ftruncate under a private hugetlbfs mapping", SHARED, .replace = truncate_file,
	  .place = place_on_private_huge_file, .need = &need_hugetlb },
	{ "a hole punched in a hugetlbfs file by another process", SHARED,
	  .replace = punch_in_child, .place = place_on_huge_file, .need = &need_hugetlb },
	{ 0 },
};
