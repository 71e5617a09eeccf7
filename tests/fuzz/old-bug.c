/*
 * Puts Open MPI 1.1's bug of 2006 into the program that this is linked with: a region
 * that is deleted because a neighbour displaced it never leaves the count of bytes.
 */
#include "rcache/cache.h"

void __real_hp_retire(struct hugepin_rcache *cache, struct hp_pin *pin);
void __wrap_hp_retire(struct hugepin_rcache *cache, struct hp_pin *pin);

void __wrap_hp_retire(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	/* Cancels the refund that comes with the unpin. */
	cache->pinned.bytes += hp_range_length(pin->pages);
	__real_hp_retire(cache, pin);
}
