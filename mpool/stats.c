/* Adds up the pool's counters, which lie in its heaps and threads. */
#include "mpool/pool.h"

struct hugepin_mpool_stats hp_pool_count(const struct hugepin_mpool *pool)
{
	struct hugepin_mpool_stats stats = pool->stats;
	const struct hp_thread *thread;

	stats.bad_frees = pool->bad_frees;
	for (size_t i = 0; i < HP_HEAPS; i++) {
		stats.live_blocks += pool->heaps[i].large_blocks;
		stats.live_bytes += pool->heaps[i].large_bytes;
	}
	LIST_FOREACH(thread, &pool->thread_list, link) {
		stats.live_blocks += thread->slabs.blocks_out;
		stats.live_bytes += thread->slabs.bytes_out;
		for (unsigned size_class = 0; size_class < HP_CLASSES; size_class++) {
			stats.live_blocks -= thread->bins[size_class].count;
			stats.live_bytes -= thread->bins[size_class].count *
					    hp_class_size(size_class);
		}
	}
	return stats;
}

int hugepin_mpool_get_stats(struct hugepin_mpool *pool, struct hugepin_mpool_stats *stats)
{
	struct hugepin_mpool_stats counted;
	int err = hp_resize_lock(pool);

	if (err)
		return err;
	hp_stop(pool);
	counted = hp_pool_count(pool);
	hp_resume(pool);
	hp_resize_unlock(pool);
	return hp_struct_export("hugepin_mpool_stats", &counted, sizeof(counted), stats);
}
