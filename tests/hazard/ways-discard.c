/* Ways that drop pages and keep the mapping, and ways that only seem to. */
#include <fcntl.h>
#include <numaif.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"

static void advise(char *address, size_t length, int advice)
{
	require(call_madvise(address, length, advice) == 0);
}

void discard(char *buffer)
{
	advise(buffer, BUFFER_SIZE, MADV_DONTNEED);
}

static void discard_one_byte(char *buffer)
{
	advise(buffer + BUFFER_SIZE - page, 1, MADV_DONTNEED);
}

/* The call fails for the hole, but does its work on the rest. */
static void discard_across_hole(char *buffer)
{
	require(call_madvise(buffer - page, BUFFER_SIZE + page, MADV_DONTNEED) < 0);
}

static void discard_locked(char *buffer)
{
	require(mlock(buffer, BUFFER_SIZE) == 0);
	advise(buffer, BUFFER_SIZE, MADV_DONTNEED_LOCKED);
}

static void discard_in_thread(char *buffer)
{
	in_thread(discard, buffer);
}

static void discard_by_process(char *buffer)
{
	require(call_process_madvise(buffer, BUFFER_SIZE, MADV_DONTNEED) == 0);
}

static void discard_by_uring(char *buffer)
{
	require(uring_madvise(buffer, BUFFER_SIZE, MADV_DONTNEED, NULL) == 0);
}

static void discard_by_posix(char *buffer)
{
	/* glibc ignores POSIX_MADV_DONTNEED, but hands any other advice on. */
	require(posix_madvise(buffer, BUFFER_SIZE, MADV_DONTNEED_LOCKED) == 0);
}

static char *place_on_discarded(void)
{
	char *buffer = place_private();

	prime(buffer);
	discard(buffer);
	return buffer;
}

static void discard_stack(void)
{
	char frame[BUFFER_SIZE + page];
	char *buffer = align_up(frame);

	prime(buffer);
	discard(buffer);
	require(was_replaced(buffer));
	verify(buffer);
}

const struct way discard_ways[] = {
	{ "MADV_DONTNEED", WAY_ROUTED, .replace = discard },
	{ "MADV_DONTNEED of one byte", WAY_ROUTED, .replace = discard_one_byte },
	{ "MADV_DONTNEED that fails on a hole", WAY_ROUTED,
	  .replace = discard_across_hole },
	{ "MADV_DONTNEED in the second of two mappings", WAY_ROUTED,
	  .replace = discard_one_byte, .place = place_on_two_mappings },
	{ "MADV_DONTNEED, twice", WAY_ROUTED, .replace = discard,
	  .place = place_on_discarded },
	{ "MADV_DONTNEED inside a transparent hugepage", WAY_ROUTED,
	  .replace = discard_one_byte, .place = place_thp, .need = &need_thp },
	{ "MADV_DONTNEED of .bss", WAY_ROUTED, .replace = discard,
	  .place = place_in_bss },
	{ "MADV_DONTNEED of the stack", WAY_ROUTED, .run = discard_stack },
	{ "MADV_DONTNEED in another thread", WAY_ROUTED, .replace = discard_in_thread },
	{ "MADV_DONTNEED by process_madvise", WAY_ROUTED, .replace = discard_by_process,
	  .need = &need_process_discard },
	{ "MADV_DONTNEED by io_uring", 0, .replace = discard_by_uring },
	{ "MADV_DONTNEED_LOCKED", WAY_ROUTED, .replace = discard_locked },
	{ "MADV_DONTNEED_LOCKED by posix_madvise", 0, .replace = discard_by_posix },
	{ 0 },
};

static void page_out(char *buffer)
{
	advise(buffer, BUFFER_SIZE, MADV_PAGEOUT);
}

/* Without a pin these pages do go, so their mark proves nothing. */
static void reclaim(char *buffer, int first_advice)
{
	prime(buffer);
	advise(buffer, BUFFER_SIZE, first_advice);
	page_out(buffer);
	verify(buffer);
}

static void free_and_reclaim(void)
{
	reclaim(place_private(), MADV_FREE);
}

static void reclaim_droppable(void)
{
	reclaim(map_at(quiet_address(), BUFFER_SIZE, MAP_DROPPABLE | MAP_ANONYMOUS, -1),
		MADV_COLD);
}

static char *place_on_small_pages(void)
{
	return map_private(2 * MIB);
}

/* The kernel refuses this and the next where there is a pin. */
static void collapse(char *buffer)
{
	madvise(buffer, 2 * MIB, MADV_COLLAPSE);
}

static void migrate(char *buffer)
{
	for (unsigned long nodes = 1; nodes <= 2; nodes++)
		mbind(buffer, BUFFER_SIZE, MPOL_BIND, &nodes, 3, MPOL_MF_MOVE);
}

static void protect_and_allow(char *buffer)
{
	require(mprotect(buffer, BUFFER_SIZE, PROT_NONE) == 0);
	require(mprotect(buffer, BUFFER_SIZE, READ_WRITE) == 0);
}

/* The child lives until the trial ends, so the next write would copy a shared page. */
static void share_with_child(char *buffer)
{
	int ends[2];

	require(pipe(ends) == 0);
	if (fork() == 0) {
		close(ends[1]);
		_exit((int)read(ends[0], buffer, 1));
	}
}

static void unmap_in_child(char *buffer)
{
	in_child(unmap_and_map, buffer);
}

const struct way harmless_ways[] = {
	{ "MADV_PAGEOUT", WAY_HARMLESS, .replace = page_out },
	{ "MADV_FREE, then reclaim", WAY_HARMLESS, .run = free_and_reclaim },
	{ "MAP_DROPPABLE, then reclaim", WAY_HARMLESS | WAY_UNWATCHABLE,
	  .run = reclaim_droppable, .need = &need_droppable },
	{ "MADV_COLLAPSE", WAY_HARMLESS, .replace = collapse,
	  .place = place_on_small_pages, .need = &need_thp },
	{ "migration by mbind", WAY_HARMLESS, .replace = migrate },
	{ "mprotect to PROT_NONE and back", WAY_HARMLESS, .replace = protect_and_allow },
	{ "a write after fork", WAY_HARMLESS | WAY_LASTING, .replace = share_with_child },
	{ "munmap in a fork child", WAY_HARMLESS, .replace = unmap_in_child },
	{ 0 },
};
