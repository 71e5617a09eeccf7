/* Ordinary memory is cached, and a get misses exactly when its pages went away. */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "tests/hazard/observe.h"

/* One pin, at the first get. */
static void assert_cached(struct hugepin_rcache *cache, char *address, size_t length)
{
	uint64_t pins = cache_stats(cache).pins;

	ck_assert(!is_hit(cache, address, length));
	for (int i = 0; i < 10; i++)
		ck_assert(is_hit(cache, address, length));
	ck_assert_uint_eq(cache_stats(cache).pins, pins + 1);
}

static void *use_own_memory(void *cache)
{
	static _Thread_local char local[64];
	char *block = malloc(64 * KIB);
	char frame[64 * KIB];

	assert_cached(cache, frame, sizeof(frame));
	assert_cached(cache, block, 64 * KIB);
	make_cached(cache, local, sizeof(local));
	free(block);
	return NULL;
}

WATCH_TEST(ordinary_memory_is_cached)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	static char bss[MIB];
	char *mapped_block = malloc(MIB);
	char *small_block = malloc(100);

	make_cached(cache, small_block, 100);
	assert_cached(cache, mapped_block, MIB);
	assert_cached(cache, bss + MIB / 2, MIB / 2);
	assert_cached(cache, map_private(MIB), MIB);
	use_own_memory(cache);
	join_thread(start_thread(use_own_memory, cache));
	free(small_block);
	free(mapped_block);
}

WATCH_TEST(the_whole_of_what_brk_gave_is_cached)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	char *start = align_up(sbrk(0));

	ck_assert_int_eq(brk(start + MIB), 0);
	assert_cached(cache, start, MIB);
}

WATCH_TEST(memory_mapped_again_at_once_is_pinned_again)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	char *memory = map_private(MIB);
	/* A round fills, pins and frees 1 MiB: 50 times as dear under emulation. */
	const int count = in_guest() ? 100 : 10000;

	for (int round = 0; round < count; round++) {
		require(!is_fresh_hit(cache, memory, MIB));
		replace_pages(memory, MIB);
	}
	ck_assert_uint_eq(cache_stats(cache).pins, count);
}

WATCH_TEST(a_block_that_was_freed_or_moved_misses)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	const size_t size = 4 * MIB;
	static void *volatile moved;
	void *block;

	ck_assert(mallopt(M_MMAP_THRESHOLD, 128 * KIB));
	for (int by_realloc = 0; by_realloc <= 1; by_realloc++) {
		uintptr_t before;

		/* The cache's first allocations may take the block's place. */
		do {
			ck_assert_int_eq(posix_memalign(&block, page, size), 0);
			before = (uintptr_t)make_cached(cache, block, size);
			if (by_realloc)
				moved = realloc(block, 4 * size);
			else
				free(block);
			ck_assert_int_eq(posix_memalign(&block, page, size), 0);
		} while ((uintptr_t)block != before);
		ck_assert(!is_fresh_hit(cache, block, size));
		hugepin_rcache_flush(cache);
	}
	ck_assert_ptr_nonnull(moved);
}

WATCH_TEST(one_discarded_page_makes_the_range_miss)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	char *memory = make_cached(cache, map_private(16 * page), 16 * page);

	ck_assert_int_eq(madvise(memory + 8 * page, page, MADV_DONTNEED), 0);
	memory[8 * page] = 1;
	ck_assert(!is_fresh_hit(cache, memory, 16 * page));
	make_cached(cache, memory, 16 * page);
}

static atomic_int first_pin_undone;

static void note_unpin(struct fake_backend *fake, const struct fake_pin *pin)
{
	(void)fake;
	first_pin_undone += pin->serial == 1;
}

WATCH_TEST(a_held_region_outlives_a_discard_and_is_unpinned_once)
{
	struct fake_backend fake = { .before_unpin = note_unpin };
	struct hugepin_rcache *cache = fake_cache(
		&fake, (struct hugepin_rcache_attr){ .watch = watch_mode(_i) });
	char *memory = make_cached(cache, map_private(16 * page), 16 * page);
	struct hugepin_region *old = hold(cache, memory + 12 * page, 4 * page);
	struct hugepin_region *new;

	ck_assert_uint_eq(fake.pins, 1);
	ck_assert_int_eq(madvise(memory, 4 * page, MADV_DONTNEED), 0);
	new = hold(cache, memory, 4 * page);
	ck_assert_ptr_ne(hugepin_region_handle(new), hugepin_region_handle(old));
	hugepin_rcache_put(cache, new);
	ck_assert_int_eq(first_pin_undone, 0);
	hugepin_rcache_put(cache, old);
	AWAIT(first_pin_undone);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	ck_assert_int_eq(first_pin_undone, 1);
	ck_assert_uint_eq(fake.live_pins, 0);
}

static void move_break(bool by_sbrk, char *to)
{
	if (by_sbrk)
		require(sbrk(to - (char *)sbrk(0)) != MAP_FAILED);
	else
		require(brk(to) == 0);
}

WATCH_TEST(the_break_invalidates_as_it_shrinks_but_not_as_it_grows)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));

	make_room_in_heap();
	for (int by_sbrk = 0; by_sbrk <= 1; by_sbrk++) {
		char *start = align_up(sbrk(0));

		move_break(by_sbrk, start + MIB + page);
		make_cached(cache, start, MIB);
		move_break(by_sbrk, start + 2 * MIB);
		ck_assert(is_fresh_hit(cache, start, MIB));
		move_break(by_sbrk, start);
		move_break(by_sbrk, start + MIB);
		ck_assert(!is_fresh_hit(cache, start, MIB));
	}
}

WATCH_TEST(a_range_that_was_covered_misses)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	const size_t size = 4 * page;
	char *memory = make_cached(cache, map_private(size), size);

	ck_assert_ptr_eq(
		mmap(memory, size, READ_WRITE, PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0),
		memory);
	ck_assert(!is_fresh_hit(cache, memory, size));

	make_cached(cache, memory, size);
	ck_assert_ptr_eq(shmat(new_segment(size, 0), memory, SHM_REMAP), memory);
	ck_assert(!is_fresh_hit(cache, memory, size));

	ck_assert_int_eq(shmdt(memory), 0);
	ck_assert_ptr_eq(shmat(new_segment(size, 0), memory, 0), memory);
	ck_assert(!is_fresh_hit(cache, memory, size));
	ck_assert_uint_eq(cache_stats(cache).uncached_shared, 2);
}

WATCH_TEST(both_ends_of_a_move_miss)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	const size_t size = 4 * page;
	char *from = make_cached(cache, map_private(size), size);
	char *to = make_cached(cache, map_private(size), size);
	uint64_t mark = mark_pages(from, size);

	ck_assert_ptr_eq(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
	ck_assert(pages_have_mark(to, size, mark));
	map_private_at(from, size);
	ck_assert(!is_fresh_hit(cache, from, size));
	ck_assert(!is_fresh_hit(cache, to, size));
}

WATCH_TEST(a_neighbours_loss_leaves_a_region_cached)
{
	struct hugepin_rcache *cache = witnessed_cache(watch_mode(_i));
	char *memory = map_private(3 * page);

	make_cached(cache, memory + page, page);
	ck_assert_int_eq(madvise(memory, page, MADV_DONTNEED), 0);
	ck_assert_int_eq(munmap(memory + 2 * page, page), 0);
	ck_assert(is_fresh_hit(cache, memory + page, page));
}

/* No cache can read the log between the notices, so it overflows. */
TEST(a_full_log_loses_no_notice)
{
	struct fake_backend fake = { 0 };
	struct hugepin_rcache *cache = fake_cache(
		&fake, (struct hugepin_rcache_attr){ .watch = HUGEPIN_WATCH_CALLER });
	char *memory = make_cached(cache, map_private(page), page);
	char *elsewhere = quiet_address();

	hugepin_notify_unmap(memory, page);
	for (int i = 0; i < 100000; i++)
		hugepin_notify_unmap(elsewhere + i % 64 * 2 * page, page);
	ck_assert(!is_hit(cache, memory, page));
	make_cached(cache, memory, page);
}

static int spin_unless_null(void *spin)
{
	while (spin)
		__asm__ volatile("");
	return 0;
}

TEST(processes_that_share_our_memory_do_not_keep_a_discarded_range_uncached)
{
	char *memory = map_private(page), *stack = map_private(MIB) + MIB;
	struct fake_backend backend = { 0 };
	struct hugepin_rcache *own = default_cache(&backend);
	pid_t busy;

	for (int round = 0; round < 100; round++)
		require_success(clone(spin_unless_null, stack, CLONE_VM | SIGCHLD, NULL));
	make_cached(own, memory, page);
	busy = clone(spin_unless_null, stack, CLONE_VM | SIGCHLD, memory);
	require(busy > 0 && madvise(memory, page, MADV_DONTNEED) == 0);
	make_cached(own, memory, page);
	require(kill(busy, SIGKILL) == 0);
}
