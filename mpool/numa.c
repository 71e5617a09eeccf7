/*
 * Places chunks on NUMA nodes. It keeps to libnuma's bare system calls: the rest of that
 * library may print or exit.
 */
#include <ctype.h>
#include <errno.h>
#include <numaif.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpool/pages.h"

#define DEVICES "/sys/class/infiniband"

enum { MASK_BITS = HP_MAX_NODES + 1, PAGES_PER_QUERY = 256 };

static bool parse_node(const char *text, int *node)
{
	char *end;
	long value = strtol(text, &end, 10);

	while (isspace((unsigned char)*end))
		end++;
	if (!isdigit((unsigned char)*text) || *end || value >= HP_MAX_NODES)
		return false;
	*node = (int)value;
	return true;
}

/* A software device, and any device on a machine without NUMA, has no node. */
static int read_device_node(const char *name, int *node)
{
	char path[PATH_MAX], line[16];
	FILE *file;

	if (!name)
		return hp_fail(-EINVAL, "HUGEPIN_NUMA_DEVICE needs a device's name");
	snprintf(path, sizeof(path), DEVICES "/%s", name);
	if (!*name || *name == '.' || strchr(name, '/') || access(path, F_OK) < 0)
		return hp_fail(-ENODEV, "there is no RDMA device \"%s\"", name);
	snprintf(path, sizeof(path), DEVICES "/%s/device/numa_node", name);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fgets(line, sizeof(line), file))
		parse_node(line, node);
	fclose(file);
	return 0;
}

static int read_environment(enum hugepin_numa *numa, int *node)
{
	const char *text = hp_env("HUGEPIN_NODE");
	char word[16] = "", extra;
	int words = text ? sscanf(text, "%15s %c", word, &extra) : 0;

	if (words < 1)
		return 0;
	if (words == 1 && strcasecmp(word, "local") == 0)
		*numa = HUGEPIN_NUMA_LOCAL;
	else if (words == 1 && strcasecmp(word, "interleave") == 0)
		*numa = HUGEPIN_NUMA_INTERLEAVE;
	else if (words == 1 && parse_node(word, node))
		*numa = HUGEPIN_NUMA_NODE;
	else
		return hp_fail(-EINVAL,
			       "HUGEPIN_NODE is not a node's number, \"local\" or "
			       "\"interleave\"");
	return 0;
}

/* Narrows the mask of allowed nodes to the chosen one. False if it is not allowed. */
static bool narrow_mask(struct hp_placement *placement)
{
	unsigned long *word = &placement->mask[placement->node / LONG_WIDTH];
	unsigned long bit = *word & 1UL << placement->node % LONG_WIDTH;

	memset(placement->mask, 0, sizeof(placement->mask));
	*word = bit;
	return bit;
}

static int choose_node(const struct hugepin_mpool_attr *attr, enum hugepin_numa numa,
		       int *node)
{
	unsigned cpu, local;

	switch (numa) {
	case HUGEPIN_NUMA_DEFAULT:
	case HUGEPIN_NUMA_INTERLEAVE:
		*node = HUGEPIN_ALL_NODES;
		return 0;
	case HUGEPIN_NUMA_NODE:
		if (*node < 0 || *node >= HP_MAX_NODES)
			return hp_fail(-EINVAL, "there is no node %d", *node);
		return 0;
	case HUGEPIN_NUMA_LOCAL:
		*node = getcpu(&cpu, &local) == 0 && local < HP_MAX_NODES ? (int)local :
									    0;
		return 0;
	case HUGEPIN_NUMA_DEVICE:
		*node = HUGEPIN_ALL_NODES;
		return read_device_node(attr->device, node);
	}
	return hp_fail(-EINVAL, "numa is %d, which is no enum hugepin_numa", (int)numa);
}

int hp_placement_init(struct hp_placement *placement,
		      const struct hugepin_mpool_attr *attr)
{
	enum hugepin_numa numa = attr->numa;
	int err = 0;

	if (attr->node && numa != HUGEPIN_NUMA_NODE)
		return hp_fail(-EINVAL, "node is set, but numa is not HUGEPIN_NUMA_NODE");
	if (attr->device && numa != HUGEPIN_NUMA_DEVICE)
		return hp_fail(-EINVAL,
			       "device is set, but numa is not HUGEPIN_NUMA_DEVICE");
	placement->node = attr->node;
	if (numa == HUGEPIN_NUMA_DEFAULT)
		err = read_environment(&numa, &placement->node);
	if (!err)
		err = choose_node(attr, numa, &placement->node);
	if (err)
		return err;

	placement->wanted = placement->node >= 0 || numa == HUGEPIN_NUMA_INTERLEAVE;
	if (!placement->wanted)
		return 0;
	if (get_mempolicy(NULL, placement->mask, MASK_BITS, NULL, MPOL_F_MEMS_ALLOWED)) {
		placement->error = -errno;
	} else if (placement->node >= 0 && !narrow_mask(placement)) {
		if (numa == HUGEPIN_NUMA_NODE)
			return hp_fail(-EINVAL,
				       "%s %d has no memory that this process may use",
				       attr->numa ? "node" : "HUGEPIN_NODE: node",
				       placement->node);
		placement->error = -ENOMEM;
	}
	return 0;
}

int hp_placement_apply(const struct hp_placement *placement,
		       const struct hp_mapping *mapping)
{
	/* Ordinary pages that are bound to a full node wake the OOM killer. */
	int mode = hp_is_hugetlb(mapping->backing) ? MPOL_BIND : MPOL_PREFERRED;

	if (!placement->wanted || placement->error)
		return placement->error;
	if (placement->node == HUGEPIN_ALL_NODES)
		mode = MPOL_INTERLEAVE;
	if (mbind(mapping->base, mapping->length, mode, placement->mask, MASK_BITS, 0))
		return -errno;
	return 0;
}

int hp_placement_verify(const struct hp_placement *placement,
			const struct hp_mapping *mapping)
{
	void *pages[PAGES_PER_QUERY];
	int nodes[PAGES_PER_QUERY];
	size_t offset = 0, count;

	if (placement->node == HUGEPIN_ALL_NODES || hp_is_hugetlb(mapping->backing))
		return 0;
	while (offset < mapping->length) {
		for (count = 0; count < PAGES_PER_QUERY && offset < mapping->length;
		     count++) {
			pages[count] = mapping->base + offset;
			offset += mapping->page_size;
		}
		if (move_pages(0, count, pages, NULL, nodes, 0) < 0)
			return -errno;
		for (size_t i = 0; i < count; i++) {
			if (nodes[i] >= 0 && nodes[i] != placement->node)
				return -ENOMEM;
		}
	}
	return 0;
}

int hp_node_of(const void *address)
{
	void *page = (void *)hp_round_down((uintptr_t)address, hp_base_page_size());
	int node;

	return move_pages(0, 1, &page, NULL, &node, 0) == 0 && node >= 0 ? node : -1;
}
