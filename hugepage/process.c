/* What /proc/self says about this process: its nodes, locked memory and THP switch. */
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "hugepage/system.h"

#define SELF "/proc/self"

/* Reads a list such as "0-3,8". Without one, every node is in the set. */
static void parse_nodes(const char *list, struct hp_node_set *set)
{
	*set = (struct hp_node_set){ 0 };
	if (!list) {
		for (int node = 0; node < HP_MAX_NODES; node++)
			set->has[node] = true;
		return;
	}
	for (char *end;; list = end + 1) {
		unsigned long node = strtoul(list, &end, 10), last = node;

		if (end == list)
			return;
		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		for (; node <= last && node < HP_MAX_NODES; node++)
			set->has[node] = true;
		if (*end != ',')
			return;
	}
}

static void confine(struct hugepin_system *system)
{
	int first = HUGEPIN_ALL_NODES;
	bool confined = false;

	for (size_t i = 0; i < system->info.node_count; i++) {
		int node = system->nodes[i];

		system->reservable.has[node] &= system->cpuset.has[node];
		if (!system->reservable.has[node])
			confined = true;
		else if (first == HUGEPIN_ALL_NODES)
			first = node;
	}
	system->info.confined_node = confined ? first : HUGEPIN_ALL_NODES;
}

static void discover_nodes(struct hugepin_system *system)
{
	char *cpuset = hp_read_line(system, SELF, "status", "Mems_allowed_list:");
	char *mapping = NULL;
	const char *policy = NULL;

	/* The first mapping shows the policy: "400000 bind=static:0-1 file=...". */
	if (system->info.node_count > 1)
		mapping = hp_read_line(system, SELF, "numa_maps", "");
	if (mapping) {
		const char *mode = strchrnul(mapping, ' ');

		if (strncmp(mode, " bind", strlen(" bind")) == 0)
			policy = strchr(mode, ':');
	}
	parse_nodes(cpuset, &system->cpuset);
	parse_nodes(policy ? policy + 1 : NULL, &system->reservable);
	confine(system);
	free(mapping);
	free(cpuset);
}

static bool parse_rlimit(const char *word, uint64_t *bytes)
{
	*bytes = HUGEPIN_UNLIMITED;
	return word &&
	       (strcmp(word, "unlimited") == 0 || hugepin_parse_size(word, bytes) == 0);
}

static void discover_locked_limit(struct hugepin_system *system)
{
	char *line = hp_read_line(system, SELF, "limits", "Max locked memory"), *rest;
	const char *soft = line ? strtok_r(line, " \t", &rest) : NULL;
	const char *hard = soft ? strtok_r(NULL, " \t", &rest) : NULL;

	system->info.locked_known = parse_rlimit(soft, &system->info.max_locked);
	parse_rlimit(hard, &system->info.max_locked_hard);
	free(line);
}

/* It counts only in the first user namespace, which is the one that maps every id. */
static bool has_cap_ipc_lock(const struct hugepin_system *system)
{
	char *effective = hp_read_line(system, SELF, "status", "CapEff:");
	char *map = hp_read_line(system, SELF, "uid_map", "");
	bool capable = effective && (strtoull(effective, NULL, 16) >> CAP_IPC_LOCK & 1) &&
		       (!map || strstr(map, " 4294967295"));

	free(map);
	free(effective);
	return capable;
}

void hp_process_discover(struct hugepin_system *system)
{
	uint64_t thp_enabled;

	discover_nodes(system);
	discover_locked_limit(system);
	system->info.may_exceed_locked = has_cap_ipc_lock(system);
	if (system->info.thp != HUGEPIN_THP_UNSUPPORTED &&
	    hp_read_number(system, SELF, "status", "THP_enabled:", &thp_enabled) == 0 &&
	    !thp_enabled)
		system->info.thp = HUGEPIN_THP_NEVER;
}

int hugepin_system_node_allowed(const struct hugepin_system *system, int node)
{
	return system && node >= 0 && node < HP_MAX_NODES && system->cpuset.has[node];
}
