/* What one thread does to the cache while the others get and put. */
#include <errno.h>
#include <sys/mman.h>

#include "rcache/rcache.h"
#include "tests/threads/stress.h"

void evict_one(struct stress *stress, uint64_t random)
{
	int err = hugepin_rcache_evict(stress->caches[random % stress->cache_count]);

	REQUIRE(!err || err == -ENOENT);
}

void invalidate_page(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;
	char *address = stress_page(stress, page);

	if (random >> 32 & 1) {
		hugepin_notify_unmap(address, stress->page_size);
	} else {
		for (size_t i = 0; i < stress->cache_count; i++)
			hugepin_rcache_invalidate(stress->caches[i], address, 1);
	}
	stress->last_stale[page] = latest;
}

void remap_page(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;

	if (random >> 32 & 15)
		stress_map(stress, stress_page(stress, page), 1);
	else
		REQUIRE(!madvise(stress_page(stress, page), stress->page_size,
				 MADV_DONTNEED));
	stress->last_stale[page] = latest;
}

/* Makes the first page a pool's chunk, or tries to take that back. */
void churn_chunk(struct stress *stress, uint64_t random)
{
	int err = hp_rcache_remove_chunk(stress->caches[0], stress->memory);

	(void)random;
	if (err == -ENOENT)
		err = hp_rcache_add_chunk(stress->caches[0], stress->memory,
					  stress->page_size, stress->page_size, ACCESS);
	REQUIRE(!err || err == -EBUSY);
}

void churn_stable(struct stress *stress, uint64_t random)
{
	size_t page = random % stress->page_count, latest = stress->fake.pins;
	char *address = stress_page(stress, page);

	if (hugepin_rcache_remove_stable(stress->caches[0], address) == 0)
		stress->last_stale[page] = latest;
	else
		REQUIRE(!hugepin_rcache_add_stable(stress->caches[0], address,
						   stress->page_size));
}

void disturb_somehow(struct stress *stress, uint64_t random)
{
	struct hugepin_rcache *cache =
		stress->caches[(random >> 8) % stress->cache_count];
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	switch (random % 16) {
	case 0:
		hugepin_rcache_flush(cache);
		break;
	case 1:
		REQUIRE(hugepin_rcache_check(cache) == 0);
		break;
	case 2:
		REQUIRE(hugepin_rcache_get_stats(cache, &stats) == 0);
		REQUIRE(stats.pins - stats.unpins <= stats.pinned_regions);
		break;
	default:
		(random >> 4 & 1 ? evict_one : invalidate_page)(stress, random >> 16);
	}
}
