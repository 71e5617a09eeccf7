/* Ways that unmap private memory: munmap, MAP_FIXED and mremap. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"

enum { MOVE = MREMAP_MAYMOVE | MREMAP_FIXED };

char *place_private(void)
{
	return map_private(BUFFER_SIZE);
}

char *place_thp(void)
{
	char *memory = map_private(2 * MIB);

	require(madvise(memory, 2 * MIB, MADV_HUGEPAGE) == 0);
	return memory;
}

/* With as much again before it and after it, in the same mapping. */
static char *place_inside(void)
{
	return map_private(3 * BUFFER_SIZE) + BUFFER_SIZE;
}

char *place_on_two_mappings(void)
{
	char *buffer = place_private();

	require(madvise(buffer, BUFFER_SIZE / 2, MADV_DONTDUMP) == 0);
	return buffer;
}

static char *place_on_dev_zero(void)
{
	return map_at(quiet_address(), BUFFER_SIZE, MAP_PRIVATE,
		      open("/dev/zero", O_RDWR));
}

static char *place_on_growth_downwards(void)
{
	char *top = map_at(quiet_address(), BUFFER_SIZE,
			   PRIVATE_ANONYMOUS | MAP_GROWSDOWN, -1);

	prime(top);
	memset(top - BUFFER_SIZE, 1, BUFFER_SIZE);
	return top - BUFFER_SIZE;
}

static char *place_on_growth(void)
{
	char *memory = place_private();

	prime(memory);
	require(call_mremap(memory, BUFFER_SIZE, 2 * BUFFER_SIZE, 0, NULL) == memory);
	return memory + BUFFER_SIZE;
}

static char *place_beside_watched(void)
{
	char *memory = place_private();

	prime(memory);
	return map_private_at(memory + BUFFER_SIZE, BUFFER_SIZE);
}

static char *move(char *from, size_t length, char *to)
{
	require(call_mremap(from, length, length, MOVE, to) == to);
	return to;
}

static char *place_on_moved(void)
{
	char *memory = place_private();

	prime(memory);
	return move(memory, BUFFER_SIZE, quiet_address());
}

static char *place_on_successor(void)
{
	char *buffer = place_private();

	prime(buffer);
	unmap_and_map(buffer);
	return buffer;
}

static void renew(char *address, size_t length)
{
	require(call_munmap(address, length) == 0);
	map_private_at(address, length);
}

void unmap_and_map(char *buffer)
{
	renew(buffer, BUFFER_SIZE);
}

static void unmap_head(char *buffer)
{
	renew(buffer, page);
}

static void unmap_middle(char *buffer)
{
	renew(buffer + page, page);
}

static void unmap_tail(char *buffer)
{
	renew(buffer + BUFFER_SIZE - page, page);
}

static void unmap_one_byte_into(char *buffer)
{
	renew(buffer - BUFFER_SIZE, BUFFER_SIZE + 1);
}

static void unmap_with_holes(char *buffer)
{
	map_private_at(buffer - 2 * BUFFER_SIZE, BUFFER_SIZE);
	renew(buffer - 3 * BUFFER_SIZE, 6 * BUFFER_SIZE);
}

static void split_and_unmap(char *buffer)
{
	require(mprotect(buffer + page, page, PROT_READ) == 0);
	unmap_middle(buffer);
}

static void lock_and_unmap(char *buffer)
{
	require(mlock(buffer, BUFFER_SIZE) == 0);
	unmap_and_map(buffer);
}

/* More events than a log could hold come after the one that matters. */
static void unmap_before_flood(char *buffer)
{
	char *other = place_private();

	touch(other, page);
	unmap_and_map(buffer);
	for (int i = 0; i < rounds(2000); i++)
		require(call_madvise(other + i % 2 * 2 * page, page, MADV_DONTNEED) == 0);
}

struct errand {
	void (*action)(char *);
	char *buffer;
};

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	errand->action(errand->buffer);
	return NULL;
}

void in_thread(void (*action)(char *), char *buffer)
{
	struct errand errand = { action, buffer };

	join_thread(start_thread(run_errand, &errand));
}

static void unmap_in_thread(char *buffer)
{
	in_thread(unmap_and_map, buffer);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	unmap_and_map(info->si_value.sival_ptr);
}

static void unmap_in_signal_handler(char *buffer)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };

	require(sigaction(SIGUSR1, &action, NULL) == 0);
	require(pthread_sigqueue(pthread_self(), SIGUSR1,
				 (union sigval){ .sival_ptr = buffer }) == 0);
}

static int unmap_and_exit(void *buffer)
{
	unmap_and_map(buffer);
	return 0;
}

static void unmap_in_vfork_child(char *buffer)
{
	require_success(clone(unmap_and_exit, map_private(MIB) + MIB,
			      CLONE_VM | CLONE_VFORK, buffer));
}

static void fix(char *address, size_t length, int protection, int flags, int fd)
{
	require(call_mmap(address, length, protection, flags | MAP_FIXED, fd) == address);
}

void map_over(char *buffer)
{
	fix(buffer, BUFFER_SIZE, READ_WRITE, PRIVATE_ANONYMOUS, -1);
}

static void map_over_middle(char *buffer)
{
	fix(buffer + page, page, READ_WRITE, PRIVATE_ANONYMOUS, -1);
}

static void decommit(char *buffer)
{
	fix(buffer, BUFFER_SIZE, PROT_NONE, PRIVATE_ANONYMOUS | MAP_NORESERVE, -1);
	require(mprotect(buffer, BUFFER_SIZE, READ_WRITE) == 0);
}

static void map_file_over(char *buffer)
{
	fix(buffer, BUFFER_SIZE, READ_WRITE, MAP_SHARED, new_file(BUFFER_SIZE, 0));
}

static void map_shared_over(char *buffer)
{
	fix(buffer, BUFFER_SIZE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
}

char *place_in_bss(void)
{
	static char bss[2 * MIB];

	return bss + MIB - (uintptr_t)bss % page;
}

const struct way unmap_ways[] = {
	{ "munmap", WAY_ROUTED, .replace = unmap_and_map },
	{ "munmap of the first page", WAY_ROUTED, .replace = unmap_head },
	{ "munmap of a middle page", WAY_ROUTED, .replace = unmap_middle },
	{ "munmap of the last page", WAY_ROUTED, .replace = unmap_tail },
	{ "munmap that reaches one byte in", WAY_ROUTED, .replace = unmap_one_byte_into,
	  .place = place_inside },
	{ "munmap across holes and mappings", WAY_ROUTED, .replace = unmap_with_holes },
	{ "munmap in the second of two mappings", WAY_ROUTED, .replace = unmap_tail,
	  .place = place_on_two_mappings },
	{ "munmap after mprotect split the mapping", WAY_ROUTED,
	  .replace = split_and_unmap },
	{ "munmap of locked memory", WAY_ROUTED, .replace = lock_and_unmap },
	{ "munmap inside a transparent hugepage", WAY_ROUTED, .replace = unmap_middle,
	  .place = place_thp, .need = &need_thp },
	{ "munmap of private /dev/zero", WAY_ROUTED | WAY_UNWATCHABLE,
	  .replace = unmap_and_map, .place = place_on_dev_zero },
	{ "munmap of what grew by MAP_GROWSDOWN", WAY_ROUTED, .replace = unmap_and_map,
	  .place = place_on_growth_downwards },
	{ "munmap of what grew by mremap", WAY_ROUTED, .replace = unmap_and_map,
	  .place = place_on_growth },
	{ "munmap of what mremap moved", WAY_ROUTED, .replace = unmap_and_map,
	  .place = place_on_moved },
	{ "munmap of a cached mapping's new neighbour", WAY_ROUTED,
	  .replace = unmap_and_map, .place = place_beside_watched },
	{ "munmap of a cached mapping's successor", WAY_ROUTED, .replace = unmap_and_map,
	  .place = place_on_successor },
	{ "munmap before a flood of events", 0, .replace = unmap_before_flood },
	{ "munmap in another thread", WAY_ROUTED, .replace = unmap_in_thread },
	{ "munmap in a signal handler", WAY_ROUTED, .replace = unmap_in_signal_handler },
	{ "munmap in a vfork child", WAY_ROUTED, .replace = unmap_in_vfork_child },
	{ "MAP_FIXED", WAY_ROUTED, .replace = map_over },
	{ "MAP_FIXED over a middle page", WAY_ROUTED, .replace = map_over_middle },
	{ "MAP_FIXED with PROT_NONE, then mprotect", WAY_ROUTED, .replace = decommit },
	{ "MAP_FIXED of a file", WAY_ROUTED, .replace = map_file_over },
	{ "MAP_FIXED of shared memory", WAY_ROUTED, .replace = map_shared_over },
	{ "MAP_FIXED over .bss", WAY_ROUTED, .replace = map_over, .place = place_in_bss },
	{ 0 },
};

static void move_away(char *buffer)
{
	move(buffer, BUFFER_SIZE, quiet_address());
	map_private_at(buffer, BUFFER_SIZE);
}

static void move_middle_away(char *buffer)
{
	move(buffer + page, page, quiet_address());
	map_private_at(buffer + page, page);
}

void move_onto(char *buffer)
{
	move(call_mmap(NULL, BUFFER_SIZE, READ_WRITE, PRIVATE_ANONYMOUS, -1), BUFFER_SIZE,
	     buffer);
}

static void move_onto_middle(char *buffer)
{
	move(map_private(page), page, buffer + page);
}

static void swap_halves(char *buffer)
{
	const size_t half = BUFFER_SIZE / 2;
	char *aside = move(buffer, half, quiet_address());

	move(buffer + half, half, buffer);
	move(aside, half, buffer + half);
}

static void shrink(char *buffer)
{
	require(call_mremap(buffer, BUFFER_SIZE, page, 0, NULL) == buffer);
}

static void shrink_and_map(char *buffer)
{
	shrink(buffer);
	map_private_at(buffer + page, BUFFER_SIZE - page);
}

static void shrink_and_grow(char *buffer)
{
	shrink(buffer);
	require(call_mremap(buffer, page, BUFFER_SIZE, 0, NULL) == buffer);
}

static void grow_away(char *buffer)
{
	char *grown = call_mremap(buffer, BUFFER_SIZE, MIB, MREMAP_MAYMOVE, NULL);

	require(grown != MAP_FAILED && grown != buffer);
	map_private_at(buffer, BUFFER_SIZE);
}

static void shrink_away(char *buffer)
{
	char *to = quiet_address();

	require(call_mremap(buffer - BUFFER_SIZE, 2 * BUFFER_SIZE, page, MOVE, to) == to);
	map_private_at(buffer, BUFFER_SIZE);
}

static void grow_onto(char *buffer)
{
	char *to = buffer - page;

	require(call_mremap(map_private(page), page, 2 * page, MOVE, to) == to);
}

static void take_pages_away(char *buffer)
{
	require(call_mremap(buffer, BUFFER_SIZE, BUFFER_SIZE,
			    MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) != MAP_FAILED);
}

static void put_pages_onto(char *buffer)
{
	require(call_mremap(place_private(), BUFFER_SIZE, BUFFER_SIZE,
			    MOVE | MREMAP_DONTUNMAP, buffer) == buffer);
}

static char *place_on_emptied(void)
{
	char *buffer = place_private();

	prime(buffer);
	take_pages_away(buffer);
	return buffer;
}

static void duplicate_onto(char *buffer)
{
	char *shared =
		map_at(quiet_address(), BUFFER_SIZE, MAP_SHARED | MAP_ANONYMOUS, -1);

	require(call_mremap(shared, 0, BUFFER_SIZE, MOVE, buffer) == buffer);
}

const struct way remap_ways[] = {
	{ "mremap away", WAY_ROUTED, .replace = move_away },
	{ "mremap of a middle page away", WAY_ROUTED, .replace = move_middle_away },
	{ "mremap onto the buffer", WAY_ROUTED, .replace = move_onto },
	{ "mremap onto a middle page", WAY_ROUTED, .replace = move_onto_middle },
	{ "mremap that swaps the halves", WAY_ROUTED, .replace = swap_halves },
	{ "mremap that shrinks", WAY_ROUTED, .replace = shrink_and_map },
	{ "mremap that shrinks and grows back", WAY_ROUTED, .replace = shrink_and_grow },
	{ "mremap that grows and moves", WAY_ROUTED, .replace = grow_away,
	  .place = place_inside },
	{ "mremap that shrinks and moves", WAY_ROUTED, .replace = shrink_away,
	  .place = place_inside },
	{ "mremap that grows onto the buffer", WAY_ROUTED, .replace = grow_onto },
	{ "MREMAP_DONTUNMAP away", WAY_ROUTED, .replace = take_pages_away },
	{ "MREMAP_DONTUNMAP away, twice", WAY_ROUTED, .replace = take_pages_away,
	  .place = place_on_emptied },
	{ "MREMAP_DONTUNMAP onto the buffer", WAY_ROUTED, .replace = put_pages_onto },
	{ "mremap of a shared mapping's twin onto the buffer", WAY_ROUTED,
	  .replace = duplicate_onto },
	{ 0 },
};
