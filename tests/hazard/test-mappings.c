/* The address space behaves as it would without the library. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/hazard/observe.h"
#include "tests/support/deny.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;

/* Whatever the library maps for itself is there after this. */
static void open_warm_cache(void)
{
	char *memory = map_private(page);

	cache = default_cache(&fake);
	make_cached(cache, memory, page);
	ck_assert_int_eq(munmap(memory, page), 0);
	AWAIT(fake.live_pins == 0);
}

/* Reads smaps for the mappings that touch the range: their number, and hugepages. */
struct survey {
	size_t mappings, huge_kib;
};

static struct survey survey(const char *start, size_t length)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	struct survey found = { 0 };
	bool inside = false;
	char line[1024];

	ck_assert_ptr_nonnull(smaps);
	while (fgets(line, sizeof(line), smaps)) {
		char *rest;
		uintptr_t low = strtoul(line, &rest, 16);

		if (*rest == '-') {
			inside = low < (uintptr_t)start + length &&
				 strtoul(rest + 1, NULL, 16) > (uintptr_t)start;
			found.mappings += inside;
		} else if (inside && strncmp(line, "AnonHugePages:", 14) == 0) {
			found.huge_kib += strtoul(line + 14, NULL, 10);
		}
	}
	fclose(smaps);
	return found;
}

TEST(scattered_gets_leave_a_mapping_whole)
{
	const size_t size = 256 * page;
	char *memory = map_private(2 * size);
	char *to = quiet_address();

	ck_assert_int_eq(munmap(memory + size, size), 0);
	open_warm_cache();
	for (size_t offset = page; offset < size; offset += 4 * page)
		make_cached(cache, memory + offset, 64);
	ck_assert_uint_eq(survey(memory, size).mappings, 1);
	ck_assert_ptr_eq(mremap(memory, size, 2 * size, 0), memory);
	ck_assert(is_hit(cache, memory + page, 64));
	ck_assert_ptr_eq(
		mremap(memory, 2 * size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
}

/* Were mremap to fail, realloc would copy, and so fill the pages that it copies to. */
TEST(realloc_moves_a_cached_block_without_copying)
{
	const size_t size = 32 * MIB;
	unsigned char resident = 1;
	char *block;

	ck_assert(mallopt(M_MMAP_THRESHOLD, 128 * KIB));
	open_warm_cache();
	block = malloc(size);
	make_cached(cache, block + MIB, page);
	block = realloc(block, 2 * size);
	ck_assert_ptr_nonnull(block);
	ck_assert_int_eq(mincore(align_up(block + size / 2), page, &resident), 0);
	ck_assert_int_eq(resident & 1, 0);
	free(block);
}

/* The best of several tries, since the kernel may have no hugepage at hand. */
static size_t huge_kib_after_filling(bool cached)
{
	const size_t size = 4 * MIB;
	size_t most = 0;

	for (int try = 0; try < 20 && most < size / KIB; try++) {
		char *memory = map_private(size);
		size_t found;

		ck_assert_int_eq(madvise(memory, size, MADV_HUGEPAGE), 0);
		if (cached)
			make_cached(cache, memory + MIB, page);
		mark_pages(memory, size);
		found = survey(memory, size).huge_kib;
		most = found > most ? found : most;
		ck_assert_int_eq(munmap(memory, size), 0);
	}
	return most;
}

TEST(a_watched_mapping_gets_transparent_hugepages)
{
	size_t unwatched = need_thp.met() ? huge_kib_after_filling(false) : 0;

	if (unwatched == 0)
		SKIP(need_thp.lack);
	open_warm_cache();
	ck_assert_uint_ge(huge_kib_after_filling(true), unwatched);
}

/* The heap may be in two parts: the watched one, and its growing end. */
TEST(a_heap_that_grows_between_gets_gains_no_mappings)
{
	const size_t step = 16 * page;
	char *start;

	open_warm_cache();
	make_room_in_heap();
	start = align_up(sbrk(0));
	for (size_t size = step; size <= 100 * step; size += step) {
		require(brk(start + size) == 0);
		mark_pages(start + size - step, step);
		make_cached(cache, start + size - step, page);
	}
	ck_assert_uint_le(survey(start, 100 * step).mappings, 2);
}

TEST(malloc_between_gets_gains_no_mappings)
{
	const size_t size = 100 * KIB;
	char *blocks[200];

	open_warm_cache();
	/* So that no block ends in the heap's last page. */
	malloc_trim(0);
	for (size_t i = 0; i < 200; i++) {
		blocks[i] = memset(malloc(size), 1, size);
		make_cached(cache, blocks[i], size);
	}
	ck_assert_uint_le(survey(blocks[0], (size_t)(blocks[199] - blocks[0])).mappings,
			  2);
}

static size_t most_mappings(void)
{
	FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
	char text[32];

	ck_assert(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtoul(text, NULL, 10);
}

/*
 * Neighbours that the kernel would have merged stay apart if one is watched before the
 * next is written to. That must never cost the process its last mappings. Filling the
 * table takes too long under emulation.
 */
LOOP_TEST(watching_never_runs_the_process_out_of_mappings, !in_guest())
{
	const size_t spare = 2000;
	size_t fillers = most_mappings() - count_mappings() - spare;
	char *filler, *memory;

	if (fillers > 100000)
		SKIP("vm.max_map_count is too high to reach");
	memory = map_private(2 * spare * page);
	ck_assert_int_eq(munmap(memory, 2 * spare * page), 0);
	filler = mmap(NULL, fillers * page, PROT_NONE, PRIVATE_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < fillers; i += 2)
		require(mprotect(filler + i * page, page, PROT_READ) == 0);

	cache = default_cache(&fake);
	for (size_t i = 0; i < 2 * spare; i++) {
		*map_private_at(memory + i * page, page) = 1;
		is_hit(cache, memory + i * page, page);
	}
	ck_assert_uint_gt(cache_stats(cache).uncached_refused, 0);
}

/* As before Linux 6.11. Reading that many lines takes too long under emulation. */
LOOP_TEST(among_many_mappings_searches_are_rationed_yet_a_buffer_gets_cached, !in_guest())
{
	const size_t fillers = 20000;
	char *filler = map_private((fillers + 1) * page),
	     *memory = filler + fillers * page;
	int gets = 1;

	for (size_t i = 1; i < fillers; i += 2)
		require(mprotect(filler + i * page, page, PROT_READ) == 0);
	deny(SYS_ioctl, ~0u, MAPPING_QUERY, ENOTTY);
	cache = default_cache(&fake);
	for (int round = 0; round < 100; round++) {
		replace_pages(memory, page);
		ck_assert(!is_hit(cache, memory, page));
	}
	ck_assert_uint_gt(cache_stats(cache).uncached_refused, 50);
	while (!is_hit(cache, memory, page))
		ck_assert_int_lt(gets++, 50);
}
