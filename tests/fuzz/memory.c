/* The space that buffers come from, real or made up, and the ways it loses its pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/model.h"

/* Room for Alltoall's two buffers at 64 ranks and 4 MiB. */
#define LARGEST_SPACE ((size_t)513 << 20)

static void *map(void *address, size_t length, enum page_kind kind)
{
	int flags = MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0) |
		    (kind == SHARED ? MAP_SHARED : MAP_PRIVATE);
	/* A real hole could be filled by anyone. */
	int protection = kind == UNMAPPED ? PROT_NONE : PROT_READ | PROT_WRITE;

	address = mmap(address, length, protection, flags, -1, 0);
	EXPECT(address != MAP_FAILED);
	return address;
}

/* Where arithmetic may wrap, and where the index changes nodes or ends. */
static uintptr_t make_up_address(size_t length)
{
	uint64_t half = length / 2, top32 = UINT64_C(1) << 32;
	const uint64_t addresses[] = {
		top32 - length,
		top32 / 2 - half,
		model.page_size,
		UINTPTR_MAX - length + 1,
		/* These two need 64 bits. */
		top32 - half,
		(UINT64_C(1) << 48) - half,
	};
	size_t choice = choose(HP_COUNT(addresses));

	return (uintptr_t)addresses[sizeof(void *) == 4 ? choice % 4 : choice];
}

void memory_create(void)
{
	size_t page_size = (size_t)getpagesize(), length;
	const size_t page_counts[] = { 16, 64, 1024, 4096, LARGEST_SPACE / page_size };
	uintptr_t first;

	model.page_size = page_size;
	model.page_count = page_counts[choose(HP_COUNT(page_counts) - model.real_memory)];
	model.pages = calloc(model.page_count, sizeof(*model.pages));
	EXPECT(model.pages);
	length = model.page_count * page_size;
	if (model.real_memory) {
		/* A page on each side keeps it from merging with other mappings. */
		first = (uintptr_t)map(NULL, length + 2 * page_size, UNMAPPED) +
			page_size;
		map((void *)first, length, PRIVATE);
	} else {
		first = make_up_address(length);
	}
	model.space = hp_range_at(first, length);
}

void memory_destroy(void)
{
	if (model.real_memory)
		munmap((void *)(model.space.first - model.page_size),
		       hp_range_length(model.space) + 2 * model.page_size);
	free(model.pages);
}

struct page *page_at(uintptr_t address)
{
	EXPECT(hp_range_contains(model.space, hp_range_at(address, 1)));
	return &model.pages[(address - model.space.first) / model.page_size];
}

size_t count_pages(struct hp_range bytes, enum page_kind kind)
{
	size_t count = 0;

	if (!hp_range_overlaps(model.space, bytes))
		return 0;
	FOR_PAGES(page, bytes)
		count += page->kind == kind;
	return count;
}

bool touches_stable(struct hp_range bytes)
{
	if (!hp_range_overlaps(model.space, bytes))
		return true; /* the pool's */
	FOR_PAGES(page, bytes) {
		if (page->stable)
			return true;
	}
	return false;
}

/* From now on @cache must not hand out any of today's pins on @bytes. */
void forget(unsigned cache, struct hp_range bytes)
{
	FOR_PINS(pin) {
		if (pin->cache == cache && !pin->chunk && !pin->stale_since &&
		    hp_range_overlaps(pin->pages, bytes))
			pin->stale_since = model.step;
	}
	if (!hp_range_overlaps(model.space, bytes))
		return;
	FOR_PAGES(page, bytes)
		page->asked[cache] = 0;
}

void invalidate(unsigned cache, struct hp_range bytes)
{
	forget(cache, bytes);
	CALL_VOID(hugepin_rcache_invalidate(model.caches[cache].real, (void *)bytes.first,
					    hp_range_length(bytes)));
}

/* Does what the watch mode asks of a program before its pages go. */
static void announce_loss(struct hp_range pages)
{
	bool by_caller = model.watch == HUGEPIN_WATCH_CALLER;
	bool at_once = by_caller && choose(2);

	for (unsigned cache = 0; cache < model.cache_count; cache++) {
		if (at_once) {
			invalidate(cache, pages);
		} else {
			forget(cache, pages);
			model.caches[cache].behind = true;
		}
	}
	if (by_caller && !at_once)
		hugepin_notify_unmap((void *)pages.first, hp_range_length(pages));
}

void replace_pages(struct hp_range bytes, enum page_kind kind)
{
	struct hp_range pages = hp_range_pages(bytes, model.page_size);
	size_t length = hp_range_length(pages);
	void *address = (void *)pages.first;

	if (touches_stable(pages))
		return;
	announce_loss(pages);
	FOR_PAGES(page, pages)
		page->kind = (uint8_t)kind;
	if (!model.real_memory)
		return;
	if (choose(2))
		map(address, length, kind);
	else
		EXPECT(mremap(map(NULL, length, kind), length, length,
			      MREMAP_MAYMOVE | MREMAP_FIXED, address) == address);
}

void discard_pages(struct hp_range bytes)
{
	struct hp_range pages = hp_range_pages(bytes, model.page_size);

	if (touches_stable(pages))
		return;
	announce_loss(pages);
	model.has_discarded = true;
	if (model.real_memory)
		EXPECT(madvise((void *)pages.first, hp_range_length(pages),
			       MADV_DONTNEED) == 0);
}
