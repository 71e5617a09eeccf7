/* Checks of what callers pass. Each returns 0, or an error that it has explained. */
#pragma once

#include <errno.h>

#include "rcache/cache.h"

static inline int hp_check_cache(const struct hugepin_rcache *cache)
{
	if (hp_unlikely(!cache))
		return hp_fail(-EINVAL, "the cache is NULL");
	if (hp_unlikely(!cache->alive))
		return hp_fail(
			-ECHILD,
			"the cache belongs to the parent process: create a new one");
	return 0;
}

static inline int hp_check_access(unsigned access)
{
	if (hp_unlikely(access >= HP_ACCESS_SETS))
		return hp_fail(-EINVAL, "access %#x has unknown bits", access);
	return 0;
}

static inline int hp_check_buffer(const void *address, size_t length)
{
	if (hp_unlikely(!address || !length))
		return hp_fail(-EINVAL, "the buffer's %s",
			       address ? "length is 0" : "address is NULL");
	if (hp_unlikely(length - 1 > ~(uintptr_t)address))
		return hp_fail(-EINVAL, "%zu bytes at %p wrap around the end of memory",
			       length, address);
	return 0;
}
