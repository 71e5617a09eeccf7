/* Finds which hugepage sizes and nodes the kernel has, and its transparent mode. */
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hugepage/system.h"

#define THP "/sys/kernel/mm/transparent_hugepage"

enum { NAME_SIZE = 128 };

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

	scan(system, HP_SYS_POOLS, "hugepages-", found_page_size, &sizes);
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

	system->info.nodes = system->nodes;
	if (system->only_meminfo)
		return;
	scan(system, HP_SYS_NODES, "node", found_node, &nodes);
	for (int node = 0; node < HP_MAX_NODES; node++) {
		if (!nodes.has[node])
			continue;
		/* A node without memory need not have it. */
		snprintf(name, sizeof(name), "node%d/hugepages", node);
		if (hp_exists(system, HP_SYS_NODES, name))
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
