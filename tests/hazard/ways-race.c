/*
 * Ways in which a rival changes the buffer while the main thread gets it. The gets that
 * overlap a change may see either side of it; the one after it must see the new pages.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"

#define LONG_RANGE (32 * MIB)

/* The main thread sets the first two, then writes to the pipe; the rival clears busy. */
static void (*rival_action)(char *);
static char *contested;
static atomic_bool rival_busy;
static int orders[2];

static unsigned spins_per_yield = 32;

/* It calls no libc function of its own accord: a bare clone has no thread state. */
static int rival(void *unused)
{
	char order;

	(void)unused;
	assembly_call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0, 0);
	while (assembly_call(SYS_read, orders[0], (long)&order, 1, 0, 0, 0) == 1) {
		rival_action(contested);
		rival_busy = false;
	}
	return 0;
}

static void *rival_thread(void *unused)
{
	rival(unused);
	return NULL;
}

static void start_rival_thread(void)
{
	require(pipe(orders) == 0);
	start_thread(rival_thread, NULL);
}

static void start_clone(__typeof__(&clone) by, int flags)
{
	require(pipe(orders) == 0);
	require(by(rival, map_private(MIB) + MIB, CLONE_VM | flags, NULL) > 0);
}

static void start_bare_thread(void)
{
	start_clone(clone, CLONE_THREAD | CLONE_SIGHAND);
}

/* As in a program that loads the library later: no wrapper hears of it. */
static void start_unheard_thread(void)
{
	start_clone(find_symbol(RTLD_NEXT, "clone"), CLONE_THREAD | CLONE_SIGHAND);
}

static void start_rival_process(void)
{
	start_clone(clone, 0);
}

/* There a rival that was woken must wait its turn, which widens every window. */
static void use_one_processor(void)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(sched_getcpu(), &set);
	require(sched_setaffinity(0, sizeof(set), &set) == 0);
	spins_per_yield = 1;
}

static void order(void (*action)(char *), char *buffer)
{
	rival_action = action;
	contested = buffer;
	rival_busy = true;
	require(write(orders[1], "", 1) == 1);
}

/* Mostly keeps the processor, yet lets a rival on the same one run. */
static void spin(void)
{
	static _Thread_local unsigned spins;

	if (++spins % spins_per_yield == 0)
		sched_yield();
}

static void touch_contested(void)
{
	touch(contested, BUFFER_SIZE);
	spin();
}

/* The address is taken the moment that it is free, before the rival's call returns. */
static void reuse_after(void (*release)(char *))
{
	char *buffer = place_private();

	for (int round = rounds(100); round > 0; round--) {
		prime(buffer);
		order(release, buffer);
		while (call_mmap(buffer, BUFFER_SIZE, READ_WRITE,
				 PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE, -1) != buffer)
			spin();
		verify(buffer);
		while (rival_busy)
			sched_yield();
	}
}

static void get_during(void (*change)(char *), char *buffer, int count)
{
	for (int round = rounds(count); round > 0; round--) {
		prime(buffer);
		order(change, buffer);
		while (rival_busy)
			touch_contested();
		announce(buffer);
		verify(buffer);
	}
}

static void unmap(char *buffer)
{
	require(call_munmap(buffer, BUFFER_SIZE) == 0);
}

static void move_away(char *buffer)
{
	char *to = buffer + MIB;

	require(call_mremap(buffer, BUFFER_SIZE, BUFFER_SIZE,
			    MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static void unmap_barely(char *buffer)
{
	assembly_call(SYS_munmap, (long)buffer, (long)BUFFER_SIZE, 0, 0, 0, 0);
}

static void discard_barely(char *buffer)
{
	assembly_call(SYS_madvise, (long)buffer, (long)BUFFER_SIZE, MADV_DONTNEED, 0, 0,
		      0);
}

static void race_unmap(void)
{
	start_rival_thread();
	reuse_after(unmap);
}

static void race_move_away(void)
{
	start_rival_thread();
	reuse_after(move_away);
}

static void race_unmap_in_other_libc(void)
{
	void *libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
	__typeof__(&pthread_create) create;
	pthread_t thread;

	require(libc != NULL && pipe(orders) == 0);
	create = find_symbol(libc, "pthread_create");
	require(create(&thread, NULL, rival_thread, NULL) == 0);
	reuse_after(unmap_barely);
}

static void race_bare_unmap(void)
{
	reuse_after(unmap_barely);
}

static void race_unmap_in_bare_thread(void)
{
	start_bare_thread();
	race_bare_unmap();
}

static void race_unmap_in_process(void)
{
	start_rival_process();
	race_bare_unmap();
}

static void race_discard_in_process(void)
{
	start_rival_process();
	get_during(discard_barely, place_private(), 100);
}

static void race_thread(void (*change)(char *))
{
	start_rival_thread();
	get_during(change, place_private(), 100);
}

static void race_map_over(void)
{
	race_thread(map_over);
}

static void race_move_onto(void)
{
	race_thread(move_onto);
}

static void race_discard(void)
{
	race_thread(discard);
}

static void race_guard(void)
{
	race_thread(guard);
}

static void race_cover(void)
{
	start_rival_thread();
	get_during(cover, place_private(), 30);
}

/* The buffer comes last, so the rival works for long between the event and its pages. */
static void fill_and_discard(char *buffer)
{
	char *start = buffer + BUFFER_SIZE - LONG_RANGE;

	require(madvise(start, LONG_RANGE, MADV_POPULATE_WRITE) == 0);
	require(call_madvise(start, LONG_RANGE, MADV_DONTNEED) == 0);
}

static void race_long_discard(void)
{
	char *start = map_private(LONG_RANGE);

	madvise(start, LONG_RANGE, MADV_NOHUGEPAGE);
	start_rival_thread();
	get_during(fill_and_discard, start + LONG_RANGE - BUFFER_SIZE, 5);
}

/* Keeps the lock on the address space busy, so that a rival sleeps in mid-call. */
static void *churn(void *unused)
{
	char *memory = map_private(MIB);

	for (;;) {
		require(mmap(memory, MIB, READ_WRITE,
			     PRIVATE_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1,
			     0) == memory);
		usleep(1);
	}
	return unused;
}

static void race_contended_discard(void)
{
	start_thread(churn, NULL);
	race_discard();
}

static void race_uring_discard(void)
{
	contested = place_private();
	for (int round = rounds(100); round > 0; round--) {
		prime(contested);
		require(uring_madvise(contested, BUFFER_SIZE, MADV_DONTNEED,
				      touch_contested) == 0);
		announce(contested);
		verify(contested);
	}
}

static void *allocate_and_free(void *unused)
{
	for (int round = rounds(300); round > 0; round--) {
		char *block = malloc(MIB);

		require(block != NULL);
		prime(align_up(block));
		free(block);
	}
	return unused;
}

static void race_free(void)
{
	pthread_t thread;

	require(mallopt(M_MMAP_THRESHOLD, 128 * KIB));
	thread = start_thread(allocate_and_free, NULL);
	allocate_and_free(NULL);
	join_thread(thread);
}

enum { ROUTED_RACE = WAY_ROUTED | WAY_RACE };

const struct way race_ways[] = {
	{ "free against malloc and get", 0, .run = race_free },
	{ "munmap against mmap and get", ROUTED_RACE, .run = race_unmap },
	{ "mremap away against mmap and get", ROUTED_RACE, .run = race_move_away },
	{ "munmap in a bare clone thread against mmap and get", WAY_RACE,
	  .run = race_unmap_in_bare_thread },
	{ "munmap in an older bare clone thread against mmap and get", WAY_RACE,
	  .run = race_bare_unmap, .before_cache = start_unheard_thread },
	{ "munmap in a CLONE_VM process against mmap and get", WAY_RACE,
	  .run = race_unmap_in_process },
	{ "munmap in a second libc's thread against mmap and get", WAY_RACE,
	  .run = race_unmap_in_other_libc },
	{ "MAP_FIXED against get", ROUTED_RACE, .run = race_map_over },
	{ "mremap onto the buffer against get", ROUTED_RACE, .run = race_move_onto },
	{ "MADV_DONTNEED against get", ROUTED_RACE, .run = race_discard },
	{ "a long MADV_DONTNEED against get", ROUTED_RACE, .run = race_long_discard },
	{ "MADV_DONTNEED against get and a busy mmap", ROUTED_RACE,
	  .run = race_contended_discard },
	{ "MADV_DONTNEED by io_uring against get", WAY_RACE, .run = race_uring_discard },
	{ "MADV_DONTNEED in a CLONE_VM process against get", WAY_RACE,
	  .run = race_discard_in_process },
	{ "munmap against mmap and get, on one processor", ROUTED_RACE, .run = race_unmap,
	  .before_cache = use_one_processor },
	{ "MADV_DONTNEED against get, on one processor", ROUTED_RACE, .run = race_discard,
	  .before_cache = use_one_processor },
	{ "MADV_DONTNEED by io_uring against get, on one processor", WAY_RACE,
	  .run = race_uring_discard, .before_cache = use_one_processor },
	{ "MADV_DONTNEED in a CLONE_VM process against get, on one processor", WAY_RACE,
	  .run = race_discard_in_process, .before_cache = use_one_processor },
	{ "MADV_GUARD_INSTALL against get", 0, .run = race_guard, .need = &need_guards },
	{ "SHM_REMAP against get", 0, .run = race_cover },
	{ 0 },
};
