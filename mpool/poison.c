/* Tells AddressSanitizer and Valgrind's memcheck which bytes of a pool may be used. */
#include "mpool/pool.h"

#ifdef HAVE_VALGRIND_MEMCHECK_H
#include <valgrind/memcheck.h>
#define MEMCHECK(request) request
#else
#define MEMCHECK(request)
#endif

#define ONLY_FOR_MEMCHECK __attribute__((unused))

/* Weak, so that a plain build of the library serves a sanitized program. */
void __asan_poison_memory_region(const volatile void *address, size_t length)
	__attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *address, size_t length)
	__attribute__((weak));
void *__asan_region_is_poisoned(void *address, size_t length) __attribute__((weak));

static bool has_asan(void)
{
	return __asan_poison_memory_region;
}

/* Valgrind's other tools do not answer this request, and should profile the fast path. */
static bool has_memcheck(void)
{
	bool answered = false;

	MEMCHECK(answered = VALGRIND_GET_VBITS(&answered, &(char){ 0 }, 1) == 1);
	return answered;
}

bool hp_poison_start(const struct hugepin_mpool *pool ONLY_FOR_MEMCHECK)
{
	/* Blocks count as initialized: memcheck cannot see what a card writes to them. */
	MEMCHECK(VALGRIND_CREATE_MEMPOOL(pool, 0, true));
	return has_asan() || has_memcheck();
}

void hp_poison_end(const struct hugepin_mpool *pool ONLY_FOR_MEMCHECK)
{
	MEMCHECK(VALGRIND_DESTROY_MEMPOOL(pool));
}

void hp_poison_chunk(const struct hp_mapping *mapping)
{
	if (has_asan())
		__asan_poison_memory_region(mapping->base, mapping->length);
	MEMCHECK((void)VALGRIND_MAKE_MEM_NOACCESS(mapping->base, mapping->length));
}

void hp_unpoison_chunk(const struct hp_mapping *mapping)
{
	if (has_asan())
		__asan_unpoison_memory_region(mapping->base, mapping->length);
}

void hp_poison_block(const struct hugepin_mpool *pool ONLY_FOR_MEMCHECK, void *memory,
		     size_t length)
{
	if (has_asan())
		__asan_poison_memory_region(memory, length);
	MEMCHECK(VALGRIND_MEMPOOL_FREE(pool, memory));
}

void hp_unpoison_block(const struct hugepin_mpool *pool ONLY_FOR_MEMCHECK, void *memory,
		       size_t size)
{
	if (has_asan())
		__asan_unpoison_memory_region(memory, size);
	MEMCHECK(VALGRIND_MEMPOOL_ALLOC(pool, memory, size));
}

size_t hp_unpoisoned_size(const void *memory, size_t length)
{
	uintptr_t end = 0;

	if (has_asan()) {
		end = (uintptr_t)__asan_region_is_poisoned((void *)memory, length);
	} else {
		MEMCHECK(VALGRIND_DISABLE_ERROR_REPORTING);
		MEMCHECK(end = VALGRIND_CHECK_MEM_IS_ADDRESSABLE(memory, length));
		MEMCHECK(VALGRIND_ENABLE_ERROR_REPORTING);
	}
	return end ? end - (uintptr_t)memory : length;
}
