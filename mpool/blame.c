/* Finds the limit that kept a chunk from being mapped, and words it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "mpool/pages.h"

static bool blame_quota(const struct hp_sources *sources, const struct hp_source *source,
			size_t length, char reason[HP_REASON_SIZE])
{
	struct hugepin_mount mount = { .size = sizeof(mount) };

	if (!source->directory ||
	    hugepin_system_get_mount(sources->system, source->mount_index, &mount) < 0 ||
	    mount.quota_free >= length)
		return false;
	snprintf(reason, HP_REASON_SIZE, "the size= of %s leaves %" PRIu64 " bytes",
		 mount.path, mount.quota_free);
	return true;
}

static bool blame_cgroup(const struct hp_sources *sources, size_t page_size,
			 size_t length, char reason[HP_REASON_SIZE])
{
	struct hugepin_cgroup_limit limit = { .size = sizeof(limit) };

	for (size_t i = 0;
	     hugepin_system_get_cgroup_limit(sources->system, page_size, i, &limit) == 0;
	     i++) {
		if (limit.usage + length <= limit.limit)
			continue;
		snprintf(reason, HP_REASON_SIZE,
			 "the cgroup limit %s/%s is %" PRIu64 " bytes", limit.directory,
			 limit.file, limit.limit);
		return true;
	}
	return false;
}

static bool blame_supply(const struct hp_sources *sources, size_t page_size,
			 size_t length, char reason[HP_REASON_SIZE])
{
	struct hugepin_pages pages = { .size = sizeof(pages) };
	int node = sources->placement.node;
	char where[32] = "";

	if (hugepin_system_get_pages(sources->system, page_size, node, &pages) < 0 ||
	    pages.allowed >= length / page_size)
		return false;
	if (node != HUGEPIN_ALL_NODES)
		snprintf(where, sizeof(where), " on node %d", node);
	snprintf(reason, HP_REASON_SIZE,
		 "%" PRIu64 " hugepages of %zu KiB are free%s (nr_hugepages is %" PRIu64
		 ")",
		 pages.allowed, page_size >> 10, where, pages.total);
	return true;
}

void hp_sources_explain(const struct hp_sources *sources, const struct hp_source *source,
			size_t length, int err, char reason[HP_REASON_SIZE])
{
	if (err == -ENOMEM && hp_is_hugetlb(source->backing) &&
	    (blame_quota(sources, source, length, reason) ||
	     blame_cgroup(sources, source->page_size, length, reason) ||
	     blame_supply(sources, source->page_size, length, reason)))
		return;
	snprintf(reason, HP_REASON_SIZE, "%s: %s",
		 source->directory ? source->directory :
				     hugepin_backing_name(source->backing),
		 strerrordesc_np(-err));
}
