/* Counts the pages in the kernel's pools, and how many of them this process may have. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "hugepage/system.h"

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

static int read_counter(const struct hugepin_system *system, uint64_t page_size, int node,
			enum counter counter, uint64_t *value)
{
	const char *name = counters[counter].sysfs, *key = "";
	char directory[128] = "/proc";
	int err;

	if (system->only_meminfo) {
		name = counters[counter].proc;
		key = counters[counter].proc_key;
	} else if (node == HUGEPIN_ALL_NODES) {
		snprintf(directory, sizeof(directory),
			 HP_SYS_POOLS "/hugepages-%" PRIu64 "kB", page_size >> 10);
	} else {
		snprintf(directory, sizeof(directory),
			 HP_SYS_NODES "/node%d/hugepages/hugepages-%" PRIu64 "kB", node,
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
