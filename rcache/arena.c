#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "rcache/arena.h"

/* The first page holds the length, and is the one page that a child still sees. */
void *hp_arena_create(size_t header_size, struct hp_array *arrays, size_t count)
{
	size_t page_size = (size_t)getpagesize();
	size_t offset = page_size + hp_round_up(header_size, page_size);
	size_t length = offset;
	char *base;

	for (size_t i = 0; i < count; i++) {
		arrays[i].reserved = hp_round_up(arrays[i].reserved, page_size);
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

bool hp_array_grow(struct hp_array *array, size_t bytes)
{
	size_t usable = hp_round_up(MAX(bytes, 2 * array->usable), (size_t)getpagesize());

	usable = MIN(usable, array->reserved);
	if (bytes > usable || mprotect(array->base, usable, PROT_READ | PROT_WRITE) < 0)
		return false;
	array->usable = usable;
	return true;
}
