#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "rcache/arena.h"

/* Linux 6.1. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Arrays start at a multiple of this, the usual size of a transparent hugepage. */
enum { LARGE = 2 << 20 };

/* The first page holds the length, and is the one page that a child still sees. */
void *hp_arena_create(size_t header_size, struct hp_array *arrays, size_t count)
{
	size_t page_size = (size_t)getpagesize();
	size_t offset = page_size + hp_round_up(header_size, page_size);
	size_t length = offset + LARGE;
	char *base;

	for (size_t i = 0; i < count; i++) {
		arrays[i].reserved = hp_round_up(arrays[i].reserved, LARGE);
		length += arrays[i].reserved;
	}
	base = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
	if (base == MAP_FAILED)
		return NULL;
	/* Most of it is sparse, and a hugepage would make all of that resident. */
	madvise(base, length, MADV_NOHUGEPAGE);
	if (madvise(base + page_size, length - page_size, MADV_WIPEONFORK) < 0 ||
	    mprotect(base, offset, PROT_READ | PROT_WRITE) < 0) {
		munmap(base, length);
		return NULL;
	}
	*(size_t *)base = length;
	offset = hp_round_up((uintptr_t)base + offset, LARGE) - (uintptr_t)base;
	for (size_t i = 0; i < count; i++) {
		arrays[i].base = base + offset;
		offset += arrays[i].reserved;
	}
	return base + page_size;
}

void hp_arena_destroy(void *header)
{
	char *base = (char *)header - getpagesize();

	munmap(base, *(size_t *)base);
}

void hp_prefer_hugepages(void *table, size_t filled)
{
	if (filled >= 2 * LARGE &&
	    madvise(table, hp_round_down(filled, LARGE), MADV_HUGEPAGE) == 0)
		madvise(table, hp_round_down(filled, LARGE), MADV_COLLAPSE);
}

bool hp_array_grow(struct hp_array *array, size_t bytes)
{
	size_t usable = hp_round_up(MAX(bytes, 2 * array->usable), (size_t)getpagesize());

	if (usable > LARGE)
		usable = hp_round_up(usable, LARGE);
	usable = MIN(usable, array->reserved);
	if (bytes > usable || mprotect(array->base, usable, PROT_READ | PROT_WRITE) < 0)
		return false;
	if (array->hot)
		hp_prefer_hugepages(array->base, array->usable);
	array->usable = usable;
	return true;
}
