/* What the report says: each section's columns, and the rows that fill them. */
#include <string.h>
#include <sys/param.h>

#include "tools/hpinfo/table.h"

/* A row that has too few or too many cells does not compile. */
#define ADD_ROW(table, columns, ...)                                      \
	do {                                                              \
		const struct cell cells[] = { __VA_ARGS__ };              \
		_Static_assert(COUNT(cells) == COUNT(columns), #columns); \
		table_add(table, cells);                                  \
	} while (0)

static const struct column mount_columns[] = {
	{ "path", COLUMN_PATH, "where it is mounted", false },
	{ "page_size", COLUMN_BYTES, "the size of its pages", false },
	{ "source", COLUMN_WORD, "where that came from: statfs, option or default",
	  false },
	{ "quota", COLUMN_BYTES, "its size= option", false },
	{ "quota_free", COLUMN_BYTES, "what is left of the quota", true },
	{ "min_size", COLUMN_BYTES, "what its min_size= option sets aside", true },
	{ "free", COLUMN_BYTES, "what both the quota and the pool have left", false },
	{ "free_pages", COLUMN_COUNT, "the same, in pages", false },
	{ "usable", COLUMN_FLAG, "whether this user can create files in it", false },
	{ "reason", COLUMN_TEXT, "why not", false },
};

/* Unknown if it cannot be read: the section of pools says why. */
static bool read_pool(const struct machine *machine, uint64_t page_size,
		      struct hugepin_pages *pages)
{
	/* Mounts can be many, and sizes are few. */
	static struct {
		bool tried, known;
		struct hugepin_pages pages;
	} pools[64];
	int bit = __builtin_ctzll(page_size);

	if (!pools[bit].tried) {
		pools[bit].tried = true;
		pools[bit].pages.size = sizeof(*pages);
		pools[bit].known = !hugepin_system_get_pages(
			machine->system, page_size, HUGEPIN_ALL_NODES, &pools[bit].pages);
	}
	*pages = pools[bit].pages;
	return pools[bit].known;
}

static void fill_mounts(const struct machine *machine, struct table *table)
{
	static const char *const sources[] = { [HUGEPIN_SOURCE_STATFS] = "statfs",
					       [HUGEPIN_SOURCE_OPTION] = "option",
					       [HUGEPIN_SOURCE_DEFAULT] = "default" };
	struct hugepin_mount mount = { .size = sizeof(mount) };

	for (size_t i = 0; !hugepin_system_get_mount(machine->system, i, &mount); i++) {
		bool usable = mount.state == HUGEPIN_MOUNT_USABLE;
		struct hugepin_pages pool;
		bool counted =
			mount.page_size && read_pool(machine, mount.page_size, &pool);
		uint64_t free_pages = 0;

		if (counted)
			free_pages = MIN(pool.available + set_aside_pages(&mount, &pool),
					 mount.quota_free / mount.page_size);
		ADD_ROW(table, mount_columns, text_cell(mount.path),
			number_if(mount.page_size, mount.page_size),
			text_cell(sources[mount.source]), number_cell(mount.quota),
			number_if(mount.source == HUGEPIN_SOURCE_STATFS,
				  mount.quota_free),
			number_cell(mount.min_size),
			number_if(counted, free_pages * mount.page_size),
			number_if(counted, free_pages), number_cell(usable),
			text_cell(usable ? NULL : mount.reason));
	}
}

static const struct column pool_columns[] = {
	{ "page_size", COLUMN_BYTES, "the size of its pages", false },
	{ "node", COLUMN_COUNT, "a NUMA node, or none for the whole machine", false },
	{ "total", COLUMN_COUNT, "pages in the pool", false },
	{ "free", COLUMN_COUNT, "pages not yet touched, reserved ones included", false },
	{ "reserved", COLUMN_COUNT, "pages promised to existing mappings", false },
	{ "surplus", COLUMN_COUNT, "pages that the kernel made on demand", false },
	{ "overcommit", COLUMN_COUNT, "the most surplus pages", false },
	{ "available", COLUMN_COUNT, "pages that are free and not reserved", false },
	{ "allowed", COLUMN_COUNT, "those that this cpuset and memory policy allow",
	  false },
	{ "on_demand", COLUMN_COUNT, "further pages that the kernel would try to make",
	  true },
};

static void add_pool(const struct machine *machine, struct table *table,
		     uint64_t page_size, int node)
{
	struct hugepin_pages pages = { .size = sizeof(pages) };
	bool whole = node == HUGEPIN_ALL_NODES;

	if (hugepin_system_get_pages(machine->system, page_size, node, &pages)) {
		complain("%s", hugepin_last_error());
		return;
	}
	ADD_ROW(table, pool_columns, number_cell(page_size),
		number_if(!whole, (uint64_t)node), number_cell(pages.total),
		number_cell(pages.free), number_if(whole, pages.reserved),
		number_cell(pages.surplus), number_if(whole, pages.overcommit),
		number_cell(pages.available), number_cell(pages.allowed),
		number_cell(pages.on_demand));
}

static void fill_pools(const struct machine *machine, struct table *table)
{
	const struct hugepin_system_info *info = &machine->info;

	for (size_t size = 0; size < info->page_size_count; size++) {
		add_pool(machine, table, info->page_sizes[size], HUGEPIN_ALL_NODES);
		for (size_t i = 0; i < info->node_count; i++)
			add_pool(machine, table, info->page_sizes[size], info->nodes[i]);
	}
}

static const struct column cgroup_columns[] = {
	{ "cgroup", COLUMN_PATH, "this process's cgroup, or an ancestor", false },
	{ "file", COLUMN_WORD, "the file that sets the limit", false },
	{ "page_size", COLUMN_BYTES, "the pages that it applies to", false },
	{ "kind", COLUMN_WORD, "what it counts: fault, reservation or memory", true },
	{ "limit", COLUMN_BYTES, "the limit", false },
	{ "usage", COLUMN_BYTES, "what counts against it now", false },
};

static void add_cgroup_limit(const struct hugepin_cgroup_limit *limit, uint64_t page_size,
			     void *table)
{
	static const char *const kinds[] = { [HUGEPIN_CGROUP_FAULT] = "fault",
					     [HUGEPIN_CGROUP_RESERVATION] = "reservation",
					     [HUGEPIN_CGROUP_MEMORY] = "memory" };

	ADD_ROW(table, cgroup_columns, text_cell(limit->directory),
		text_cell(limit->file), number_cell(page_size),
		text_cell(kinds[limit->kind]), number_cell(limit->limit),
		number_cell(limit->usage));
}

static void fill_cgroups(const struct machine *machine, struct table *table)
{
	for (size_t i = 0; i < machine->info.page_size_count; i++)
		for_each_cgroup_limit(machine, machine->info.page_sizes[i],
				      add_cgroup_limit, table);
}

static const struct column device_columns[] = {
	{ "device", COLUMN_WORD, "its name", false },
	{ "node", COLUMN_COUNT, "its NUMA node", false },
	{ "max_mr", COLUMN_COUNT, "the most memory regions", false },
	{ "max_mr_size", COLUMN_BYTES, "the largest memory region", false },
	{ "usable", COLUMN_FLAG, "whether this user can open it", false },
	{ "reason", COLUMN_TEXT, "why not", false },
};

static void add_device(const struct device *device, void *table)
{
	bool answered = device->queried && !device->error;

	ADD_ROW(table, device_columns, text_cell(device->name),
		number_if(device->node >= 0, (uint64_t)device->node),
		number_if(answered, device->max_regions),
		number_if(answered, device->max_region_size),
		number_if(device->queried, answered), text_cell(device->error));
}

static void fill_devices(const struct machine *machine, struct table *table)
{
	for_each_device(machine, add_device, table);
}

static const struct column process_columns[] = {
	{ "default_page_size", COLUMN_BYTES, "default hugepage size", false },
	{ "thp", COLUMN_WORD, "transparent hugepages", false },
	{ "thp_size", COLUMN_BYTES, "transparent hugepage size", false },
	{ "cgroup", COLUMN_PATH, "hugetlb cgroup", false },
	{ "cgroup_version", COLUMN_COUNT, "cgroup version", false },
	{ "locked", COLUMN_BYTES, "locked memory limit", false },
	{ "locked_hard", COLUMN_BYTES, "its hard limit", false },
	{ "ipc_lock", COLUMN_FLAG, "exempt, by CAP_IPC_LOCK", false },
	{ "watch", COLUMN_FLAG, "the cache's default watch works", false },
	{ "watch_error", COLUMN_TEXT, "why not", false },
};

static int pin_nothing(void *context, void *address, size_t length, unsigned access,
		       void **handle)
{
	(void)context, (void)length, (void)access;
	*handle = address;
	return 0;
}

static void unpin_nothing(void *context, void *handle)
{
	(void)context, (void)handle;
}

/* Why a cache in the default mode cannot watch memory here, to be freed; or NULL. */
static char *try_default_watch(void)
{
	struct hugepin_backend backend = { .size = sizeof(backend),
					   .pin = pin_nothing,
					   .unpin = unpin_nothing };
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = &backend };
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };
	struct hugepin_rcache *cache;

	if (hugepin_rcache_create(&attr, &cache))
		return format("%s", hugepin_last_error());
	hugepin_rcache_get_stats(cache, &stats);
	hugepin_rcache_destroy(cache);
	return stats.watch_error ?
		       format("userfaultfd: %s", strerror((int)-stats.watch_error)) :
		       NULL;
}

static void fill_process(const struct machine *machine, struct table *table)
{
	static const char *const modes[] = { [HUGEPIN_THP_UNSUPPORTED] = "unsupported",
					     [HUGEPIN_THP_NEVER] = "never",
					     [HUGEPIN_THP_MADVISE] = "madvise",
					     [HUGEPIN_THP_ALWAYS] = "always" };
	const struct hugepin_system_info *info = &machine->info;
	char *watch_error = machine->sysroot ? NULL : try_default_watch();

	ADD_ROW(table, process_columns,
		number_if(info->default_page_size, info->default_page_size),
		text_cell(modes[info->thp]), number_if(info->thp_size, info->thp_size),
		text_cell(info->cgroup),
		number_if(info->cgroup, (uint64_t)info->cgroup_version),
		number_if(info->locked_known, info->max_locked),
		number_if(info->locked_known, info->max_locked_hard),
		number_if(info->locked_known, info->may_exceed_locked != 0),
		number_if(!machine->sysroot, !watch_error), text_cell(watch_error));
	free(watch_error);
}

static const struct column room_columns[] = {
	{ "page_size", COLUMN_BYTES, "the size of the pages", false },
	{ "mapped", COLUMN_BYTES, "how much this process can map and touch", false },
	{ "pinned", COLUMN_BYTES, "how much of that it can pin", false },
	{ "limit", COLUMN_WORD, "the name of the tightest limit", true },
	{ "limited_by", COLUMN_TEXT, "the tightest limit, in words", false },
};

static void fill_room(const struct machine *machine, struct table *table)
{
	for (size_t i = 0; i < machine->info.page_size_count; i++) {
		uint64_t page_size = machine->info.page_sizes[i];
		struct request request = { .bytes = page_size,
					   .page_size = page_size,
					   .node = HUGEPIN_ALL_NODES };
		struct verdict pinned, mapped;

		verdict_reach(machine, &request, &pinned);
		request.unpinned = true;
		verdict_reach(machine, &request, &mapped);
		ADD_ROW(table, room_columns, number_cell(page_size),
			number_cell(mapped.limits[0].room),
			number_cell(pinned.limits[0].room),
			text_cell(pinned.limits[0].name),
			text_cell(pinned.limits[0].description));
		verdict_free(&mapped);
		verdict_free(&pinned);
	}
}

const struct section sections[SECTION_COUNT] = {
	[MOUNTS] = { "mounts", "Mounts",
		     "No hugetlbfs is mounted; libhugepin needs none.", mount_columns,
		     COUNT(mount_columns), fill_mounts },
	[POOLS] = { "pools", "Pools, in pages", "No hugepage pools.", pool_columns,
		    COUNT(pool_columns), fill_pools },
	[CGROUPS] = { "cgroups", "Cgroup limits", "No cgroup limits hugepages.",
		      cgroup_columns, COUNT(cgroup_columns), fill_cgroups },
	[DEVICES] = { "devices", "RDMA devices", "No RDMA devices.", device_columns,
		      COUNT(device_columns), fill_devices },
	[PROCESS] = { "process", "This process", NULL, process_columns,
		      COUNT(process_columns), fill_process },
	[ROOM] = { "room", "What it can get", "No hugepages to get.", room_columns,
		   COUNT(room_columns), fill_room },
};
