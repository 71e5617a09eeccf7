/* The kernel's hugepage pools: their sizes, nodes and counters. Transparent ones too. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "hugepage/system.h"

#define NODES "/sys/devices/system/node"
#define THP "/sys/kernel/mm/transparent_hugepage"

enum { NAME_SIZE = 128 };

enum counter { TOTAL, FREE, SURPLUS, RESERVED, OVERCOMMIT };

static const struct {
	const char *sysfs, *proc, *proc_key;
} counters[] = {
	[TOTAL] = { "nr_hugepages", "meminfo", "HugePages_Total:" },
	[FREE] = { "free_hugepages", "meminfo", "HugePages_Free:" },
	[SURPLUS] = { "surplus_hugepages", "meminfo", "HugePages_Surp:" },
	[RESERVED] = { "resv_hugepages", "meminfo", "HugePages_Rsvd:" },
	[OVERCOMMIT] = { "nr_overcommit_hugepages", "sys/vm/nr_overcommit_hugepages",
			 "" },
};

/* Calls @found with the rest of each name in @directory that begins with @prefix. */
static void scan(const struct hugepin_system *system, const char *directory,
		 const char *prefix, void (*found)(const char *rest, void *set),
		 void *set)
{
	struct hp_path path;
	DIR *stream = opendir(hp_path(&path, system, directory, ""));
	const struct dirent *entry;

	if (!stream)
		return;
	while ((entry = readdir(stream))) {
		if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
			found(entry->d_name + strlen(prefix), set);
	}
	closedir(stream);
}

/* Page sizes are powers of two, so a set of them is their bitwise or. */
static void found_page_size(const char *text, void *set)
{
	uint64_t bytes;

	if (hugepin_parse_size(text, &bytes) == 0 && hp_is_page_size(bytes))
		*(uint64_t *)set |= bytes;
}

static void found_node(const char *text, void *set)
{
	char *end;
	unsigned long node = strtoul(text, &end, 10);

	if (end != text && !*end && node < HP_MAX_NODES)
		((struct hp_node_set *)set)->has[node] = true;
}

static void discover_page_sizes(struct hugepin_system *system)
{
	struct hugepin_system_info *info = &system->info;
	uint64_t sizes = 0;

	if (hp_read_number(system, "/proc", "meminfo",
			   "Hugepagesize:", &info->default_page_size) ||
	    !hp_is_page_size(info->default_page_size))
		info->default_page_size = 0;

	scan(system, "/sys/kernel/mm/hugepages", "hugepages-", found_page_size, &sizes);
	if (!sizes) {
		system->only_meminfo = true;
		sizes = info->default_page_size;
	}
	for (uint64_t size = 1; size; size <<= 1) {
		if (sizes & size)
			system->page_sizes[info->page_size_count++] = size;
	}
	info->page_sizes = system->page_sizes;
}

static void discover_nodes(struct hugepin_system *system)
{
	struct hp_node_set nodes = { 0 };
	char name[NAME_SIZE];
	struct hp_path path;

	system->info.nodes = system->nodes;
	if (system->only_meminfo)
		return;
	scan(system, NODES, "node", found_node, &nodes);
	for (int node = 0; node < HP_MAX_NODES; node++) {
		if (!nodes.has[node])
			continue;
		/* A node without memory need not have it. */
		snprintf(name, sizeof(name), "node%d/hugepages", node);
		if (access(hp_path(&path, system, NODES, name), F_OK) == 0)
			system->nodes[system->info.node_count++] = node;
	}
}

/* Leaves the mode alone if the file is missing or says "inherit". */
static void read_thp_mode(struct hugepin_system *system, const char *name)
{
	char *choices = hp_read_line(system, THP, name, "");

	if (!choices)
		return;
	if (strstr(choices, "[always]"))
		system->info.thp = HUGEPIN_THP_ALWAYS;
	else if (strstr(choices, "[madvise]"))
		system->info.thp = HUGEPIN_THP_MADVISE;
	else if (strstr(choices, "[never]"))
		system->info.thp = HUGEPIN_THP_NEVER;
	free(choices);
}

static void discover_thp(struct hugepin_system *system)
{
	char name[NAME_SIZE];
	uint64_t size;

	read_thp_mode(system, "enabled");
	if (hp_read_number(system, THP, "hpage_pmd_size", "", &size) ||
	    !hp_is_page_size(size))
		return;
	system->info.thp_size = size;
	/* Since Linux 6.8 each size can override the mode. */
	snprintf(name, sizeof(name), "hugepages-%" PRIu64 "kB/enabled", size >> 10);
	read_thp_mode(system, name);
}

void hp_pages_discover(struct hugepin_system *system)
{
	discover_page_sizes(system);
	discover_nodes(system);
	discover_thp(system);
}

int hp_page_size_index(const struct hugepin_system *system, uint64_t page_size)
{
	if (!system)
		return hp_fail(-EINVAL, "the system is NULL");
	for (size_t i = 0; i < system->info.page_size_count; i++) {
		if (system->page_sizes[i] == page_size)
			return (int)i;
	}
	return hp_fail(-ENOENT, "the kernel has no hugepages of %" PRIu64 " bytes",
		       page_size);
}

static int read_counter(const struct hugepin_system *system, uint64_t page_size, int node,
			enum counter counter, uint64_t *value)
{
	const char *name = counters[counter].sysfs, *key = "";
	char directory[NAME_SIZE] = "/proc";
	int err;

	if (system->only_meminfo) {
		name = counters[counter].proc;
		key = counters[counter].proc_key;
	} else if (node == HUGEPIN_ALL_NODES) {
		snprintf(directory, sizeof(directory),
			 "/sys/kernel/mm/hugepages/hugepages-%" PRIu64 "kB",
			 page_size >> 10);
	} else {
		snprintf(directory, sizeof(directory),
			 NODES "/node%d/hugepages/hugepages-%" PRIu64 "kB", node,
			 page_size >> 10);
	}
	err = hp_read_number(system, directory, name, key, value);
	/* A partial copy of a machine is still of use without these two. */
	if (err == -ENODATA && (counter == SURPLUS || counter == OVERCOMMIT)) {
		*value = 0;
		return 0;
	}
	if (err)
		return hp_fail(err, "no count of pages in %s/%s: %s", directory, name,
			       strerrordesc_np(-err));
	return 0;
}

static int read_pool(const struct hugepin_system *system, uint64_t page_size, int node,
		     struct hugepin_pages *pages)
{
	uint64_t *const values[] = { [TOTAL] = &pages->total,
				     [FREE] = &pages->free,
				     [SURPLUS] = &pages->surplus,
				     [RESERVED] = &pages->reserved,
				     [OVERCOMMIT] = &pages->overcommit };
	/* A node has only the first three. */
	enum counter last = node == HUGEPIN_ALL_NODES ? OVERCOMMIT : SURPLUS;
	int err = 0;

	for (enum counter counter = TOTAL; !err && counter <= last; counter++)
		err = read_counter(system, page_size, node, counter, values[counter]);
	return err;
}

static uint64_t count_on_demand(const struct hugepin_system *system, uint64_t page_size,
				const struct hugepin_pages *pages)
{
	uint64_t count = hp_left(pages->overcommit, pages->surplus), memory;

	if (count &&
	    !hp_read_number(system, "/proc", "meminfo", "MemAvailable:", &memory))
		return MIN(count, memory / page_size);
	return count;
}

/* mmap() refuses more than is free on the nodes that the cpuset and the policy allow. */
static int keep_to_allowed_nodes(const struct hugepin_system *system, uint64_t page_size,
				 uint64_t *pages)
{
	uint64_t short_by = *pages, free_here;
	int err;

	if (system->info.confined_node == HUGEPIN_ALL_NODES)
		return 0;

	for (size_t i = 0; i < system->info.node_count; i++) {
		if (!system->reservable.has[system->nodes[i]])
			continue;
		err = read_counter(system, page_size, system->nodes[i], FREE, &free_here);
		if (err)
			return err;
		short_by = hp_left(short_by, free_here);
	}
	*pages -= short_by;
	return 0;
}

static int narrow_to_node(const struct hugepin_system *system, uint64_t page_size,
			  int node, struct hugepin_pages *pages)
{
	bool listed = false;
	int err;

	for (size_t i = 0; i < system->info.node_count; i++)
		listed |= system->nodes[i] == node;
	if (!listed)
		return hp_fail(-ENOENT, "there is no NUMA node %d with memory", node);

	err = read_pool(system, page_size, node, pages);
	pages->available = MIN(pages->available, pages->free);
	pages->allowed = MIN(pages->allowed, pages->free);
	if (!system->cpuset.has[node])
		pages->allowed = pages->on_demand = 0;
	return err;
}

int hugepin_system_get_pages(const struct hugepin_system *system, uint64_t page_size,
			     int node, struct hugepin_pages *pages)
{
	struct hugepin_pages ours = { 0 };
	int err = hp_page_size_index(system, page_size);

	if (err < 0)
		return err;
	err = read_pool(system, page_size, HUGEPIN_ALL_NODES, &ours);
	if (err)
		return err;
	ours.allowed = ours.available = hp_left(ours.free, ours.reserved);
	ours.on_demand = count_on_demand(system, page_size, &ours);
	err = keep_to_allowed_nodes(system, page_size, &ours.allowed);
	if (!err && node != HUGEPIN_ALL_NODES && (node != 0 || system->info.node_count))
		err = narrow_to_node(system, page_size, node, &ours);
	if (err)
		return err;
	return hp_struct_export("hugepin_pages", &ours, sizeof(ours), pages);
}
