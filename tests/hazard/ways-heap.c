/* Ways in which allocators, threads and the loader give memory back. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"
#include "tests/hazard/plugin.h"

/* The cache's own allocations may keep a block from coming back, but not this often. */
enum { ATTEMPTS = 40 };

static char *heap_end;

static void grow_heap(size_t length)
{
	make_room_in_heap();
	heap_end = align_up(sbrk(0)) + length;
	require(brk(heap_end) == 0);
}

static char *place_below_break(void)
{
	grow_heap(MIB);
	return heap_end - MIB / 2 - BUFFER_SIZE / 2;
}

static char *place_at_break(void)
{
	grow_heap(MIB);
	return heap_end - BUFFER_SIZE;
}

static char *place_on_heap_growth(void)
{
	prime(place_below_break());
	return place_below_break();
}

static char *place_on_former_break(void)
{
	char *buffer = place_at_break();

	touch(buffer, BUFFER_SIZE);
	grow_heap(MIB);
	return buffer;
}

static void lower_break(char *buffer)
{
	require(sbrk(0) == heap_end);
	require(call_brk(buffer + BUFFER_SIZE - page) == 0 && call_brk(heap_end) == 0);
}

static void lower_break_by_sbrk(char *buffer)
{
	require(sbrk(buffer - heap_end) == heap_end && sbrk(heap_end - buffer) == buffer);
}

/* For the cache's own allocations, which would otherwise keep the heap's top in place. */
static void leave_hole(void)
{
	static void *volatile hole, *volatile rim;

	hole = malloc(MIB / 2);
	rim = malloc(64 * KIB);
	require(hole && rim);
	free(hole);
}

/*
 * Allocates and releases until a buffer comes back at its old address with other pages.
 * The buffer is the middle of the block.
 */
static void recycle(void *(*allocate)(size_t), void (*release)(void *), size_t size)
{
	char *previous = NULL;

	leave_hole();
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		char *block = allocate(size);
		char *buffer;

		require(block != NULL);
		buffer = block + size / 2 - (uintptr_t)(block + size / 2) % page;
		if (buffer == previous && was_replaced(buffer)) {
			verify(buffer);
			return;
		}
		prime(buffer);
		previous = buffer;
		release(block);
	}
	require(!"the block comes back with other pages");
}

static void recycle_mapped(void *(*allocate)(size_t), void (*release)(void *))
{
	require(mallopt(M_MMAP_THRESHOLD, 128 * KIB));
	recycle(allocate, release, 4 * MIB);
}

static void free_mapped(void)
{
	recycle_mapped(malloc, free);
}

static void *allocate_aligned(size_t size)
{
	void *block;

	return posix_memalign(&block, page, size) == 0 ? block : NULL;
}

static void free_aligned(void)
{
	recycle_mapped(allocate_aligned, free);
}

/* The block that it moves to is kept, so that free() has no part in this. */
static void move_by_realloc(void *block)
{
	static void *volatile moved;

	moved = realloc(block, 16 * MIB);
	require(moved != NULL);
}

static void realloc_moves(void)
{
	recycle_mapped(malloc, move_by_realloc);
}

static void *resized;

static void *grow_again(size_t size)
{
	return realloc(resized, size);
}

static void shrink_by_realloc(void *block)
{
	resized = realloc(block, 256 * KIB);
}

static void realloc_shrinks(void)
{
	recycle_mapped(grow_again, shrink_by_realloc);
}

static void free_trims(void)
{
	require(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 128 * KIB));
	recycle(malloc, free, 4 * MIB);
}

static void free_and_trim(void *block)
{
	free(block);
	malloc_trim(0);
}

static void trim_top(void)
{
	require(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 64 * MIB));
	recycle(malloc, free_and_trim, 4 * MIB);
}

/* A second block stays above the first, which is therefore not the heap's top. */
static void *allocate_below_another(size_t size)
{
	static void *volatile above;
	void *block = malloc(size);

	if (!above)
		above = malloc(size);
	return block;
}

static void trim_middle(void)
{
	require(mallopt(M_MMAP_MAX, 0));
	recycle(allocate_below_another, free_and_trim, 4 * MIB);
}

static void trim_arena(char *unused)
{
	(void)unused;
	free_trims();
}

static void arena_shrinks(void)
{
	in_thread(trim_arena, NULL);
}

/* Two such blocks do not fit in one of an arena's heaps. */
static void empty_second_heap(char *unused)
{
	const size_t size = sizeof(long) == 8 ? 40 * MIB : 600 * KIB;
	static void *volatile first;

	(void)unused;
	require(mallopt(M_MMAP_MAX, 0));
	first = malloc(size);
	require(first != NULL);
	recycle(malloc, free, size);
}

static void arena_loses_heap(void)
{
	in_thread(empty_second_heap, NULL);
}

/* One thread's turn on a stack. The buffer lies well below the part that glibc keeps. */
struct stack_turn {
	char *buffer;
	bool came_back;
};

static void *use_stack(void *argument)
{
	struct stack_turn *turn = argument;
	char frame[BUFFER_SIZE + 256 * KIB];
	char *buffer = align_up(frame);

	turn->came_back = buffer == turn->buffer && was_replaced(buffer);
	turn->buffer = buffer;
	prime(buffer);
	return NULL;
}

static void recycle_stack(size_t size)
{
	struct stack_turn turn = { 0 };
	pthread_attr_t attr;
	pthread_t thread;

	require(pthread_attr_init(&attr) == 0);
	require(pthread_attr_setstacksize(&attr, size) == 0);
	for (int attempt = 0; !turn.came_back; attempt++) {
		require(attempt < ATTEMPTS);
		require(pthread_create(&thread, &attr, use_stack, &turn) == 0);
		require(pthread_join(thread, NULL) == 0);
	}
}

static void stack_is_reused(void)
{
	recycle_stack(2 * MIB);
}

/* glibc keeps 40 MiB of stacks at most. */
static void stack_is_unmapped(void)
{
	recycle_stack(48 * MIB);
}

static void *module;

static const struct plugin *load(void)
{
	module = open_module("plugin-now", RTLD_NOW);
	return find_symbol(module, "plugin");
}

static void *load_bss(size_t size)
{
	(void)size;
	return load()->bss;
}

static void *load_data(size_t size)
{
	(void)size;
	return load()->data;
}

static void unload(void *block)
{
	(void)block;
	require(dlclose(module) == 0);
}

static void unload_bss(void)
{
	recycle(load_bss, unload, PLUGIN_MEMORY / 2);
}

static void unload_data(void)
{
	recycle(load_data, unload, PLUGIN_MEMORY / 2);
}

static void control_jemalloc(const char *name, void *value, size_t size)
{
	int (*mallctl)(const char *, void *, size_t *, void *, size_t) =
		find_symbol(RTLD_DEFAULT, "mallctl");

	require(mallctl(name, NULL, NULL, value, size) == 0);
}

static void free_and_purge(void *block)
{
	free(block);
	control_jemalloc("arena.4096.purge", NULL, 0); /* MALLCTL_ARENAS_ALL */
}

static void jemalloc_purges(void)
{
	recycle(malloc, free_and_purge, MIB);
}

static void jemalloc_decays(void)
{
	ssize_t at_once = 0;

	control_jemalloc("arena.0.dirty_decay_ms", &at_once, sizeof(at_once));
	recycle(malloc, free, MIB);
}

/* Beyond 8 MiB it purges with no setting changed. */
static void jemalloc_frees_huge(void)
{
	recycle(malloc, free, 16 * MIB);
}

static void mimalloc_purges(void)
{
	recycle(malloc, free, MIB);
}

static void mimalloc_purges_large(void)
{
	recycle(malloc, free, 12 * MIB);
}

#define JEMALLOC "libjemalloc.so.2"
#define MIMALLOC "libmimalloc.so.2"

const struct way heap_ways[] = {
	{ "brk", WAY_ROUTED, .replace = lower_break, .place = place_below_break },
	{ "brk by the heap's last page", WAY_ROUTED | WAY_UNWATCHABLE,
	  .replace = lower_break, .place = place_at_break },
	{ "brk of what was the heap's last page", WAY_ROUTED, .replace = lower_break,
	  .place = place_on_former_break },
	{ "brk of what a cached heap grew by", WAY_ROUTED, .replace = lower_break,
	  .place = place_on_heap_growth },
	{ "sbrk", 0, .replace = lower_break_by_sbrk, .place = place_below_break },
	{ "free of a mapped block", 0, .run = free_mapped },
	{ "free of a block from posix_memalign", 0, .run = free_aligned },
	{ "free that trims the heap", 0, .run = free_trims },
	{ "realloc that moves", 0, .run = realloc_moves },
	{ "realloc that shrinks", 0, .run = realloc_shrinks },
	{ "malloc_trim of the heap's top", 0, .run = trim_top },
	{ "malloc_trim inside the heap", 0, .run = trim_middle },
	{ "a thread's arena shrinks", 0, .run = arena_shrinks },
	{ "a thread's arena loses a heap", 0, .run = arena_loses_heap },
	{ "a thread's stack is reused", 0, .run = stack_is_reused },
	{ "a thread's stack is unmapped", 0, .run = stack_is_unmapped },
	{ "dlclose, for .bss", 0, .run = unload_bss },
	{ "dlclose, for .data", WAY_UNWATCHABLE, .run = unload_data },
	{ "jemalloc purges", 0, .run = jemalloc_purges, .preload = JEMALLOC },
	{ "jemalloc decays", 0, .run = jemalloc_decays, .preload = JEMALLOC },
	{ "jemalloc frees a huge block", 0, .run = jemalloc_frees_huge,
	  .preload = JEMALLOC },
	{ "mimalloc purges", 0, .run = mimalloc_purges, .preload = MIMALLOC },
	{ "mimalloc purges a large block", 0, .run = mimalloc_purges_large,
	  .preload = MIMALLOC },
	{ 0 },
};
