/* Lists every limit on a request for hugepages, the tightest first. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "tools/hpinfo/hpinfo.h"

enum {
	RING_BYTES = 64 << 10, /* newer kernels count an io_uring's queues as locked */
	PROGRAM_BYTES = 64 << 20, /* memory.max must also hold the program itself */
};

/* One page size under consideration. */
struct trial {
	const struct machine *machine;
	const struct request *request;
	const struct hugepin_mount *mount;
	struct verdict *verdict;
	uint64_t page_size, pages;
};

static uint64_t left(uint64_t total, uint64_t used)
{
	return total > used ? total - used : 0;
}

static uint64_t to_bytes(const struct trial *trial, uint64_t pages)
{
	return MIN(pages, UINT64_MAX / trial->page_size) * trial->page_size;
}

/* Takes over both strings. Of equally tight limits, the one added first stays first. */
static void add_limit(const struct trial *trial, const char *name, uint64_t room,
		      char *description, char *command)
{
	struct verdict *verdict = trial->verdict;
	size_t place = verdict->count++;

	room -= room % trial->page_size;
	if (room >= verdict->bytes) {
		free(command);
		command = NULL;
	}
	verdict->limits = need_memory(
		reallocarray(verdict->limits, verdict->count, sizeof(struct limit)));
	for (; place && verdict->limits[place - 1].room > room; place--)
		verdict->limits[place] = verdict->limits[place - 1];
	verdict->limits[place] = (struct limit){ name, room, description, command };
}

/* A missing node is an answer; a counter that cannot be read is trouble. */
static bool get_pages(const struct trial *trial, int node, struct hugepin_pages *pages)
{
	int err;

	*pages = (struct hugepin_pages){ .size = sizeof(*pages) };
	err = hugepin_system_get_pages(trial->machine->system, trial->page_size, node,
				       pages);
	if (err && err != -ENOENT)
		complain("%s", hugepin_last_error());
	return !err;
}

/* The command that grows a pool until @have pages become enough. */
static char *grow_command(const struct trial *trial, int node, uint64_t have)
{
	struct hugepin_pages pages;

	if (!get_pages(trial, node, &pages))
		return NULL;
	return pool_command(trial->machine, trial->page_size, node,
			    pages.total + left(trial->pages, have));
}

uint64_t set_aside_pages(const struct hugepin_mount *mount,
			 const struct hugepin_pages *pool)
{
	uint64_t unused = left(mount->min_size, mount->quota - mount->quota_free);

	return MIN(unused / mount->page_size, pool->reserved);
}

static char *describe_pool(const char *owner, uint64_t have,
			   const struct hugepin_pages *pages)
{
	char *reserved = pages->free > have ? format(" (%" PRIu64 " more are reserved)",
						     pages->free - have) :
					      NULL;
	char *description = format("%s has %" PRIu64 " of %" PRIu64 " pages available%s",
				   owner, have, pages->total, reserved ? reserved : "");

	free(reserved);
	return description;
}

static void add_supply(const struct trial *trial, const char *name, uint64_t have,
		       uint64_t on_demand, char *description, int node_to_grow)
{
	uint64_t to_make = to_bytes(trial, MIN(left(trial->pages, have), on_demand));

	trial->verdict->on_demand = MAX(trial->verdict->on_demand, to_make);
	add_limit(trial, name, to_bytes(trial, have + on_demand), description,
		  grow_command(trial, node_to_grow, have));
}

static void add_node_limits(const struct trial *trial, uint64_t set_aside)
{
	const struct machine *machine = trial->machine;
	int node = trial->request->node;
	struct hugepin_pages pages;
	uint64_t have;
	char *owner;

	if (!get_pages(trial, node, &pages)) {
		add_limit(trial, "node", 0,
			  format("there is no node %d with memory", node), NULL);
		return;
	}
	if (!hugepin_system_node_allowed(machine->system, node))
		add_limit(trial, "cpuset", 0,
			  format("the cpuset leaves out node %d", node),
			  cpuset_command(machine));
	have = MIN(pages.available + set_aside, pages.free);
	owner = format("node %d", node);
	add_supply(trial, "node", have, pages.on_demand,
		   describe_pool(owner, have, &pages), node);
	free(owner);
}

static void add_pool_limits(const struct trial *trial)
{
	const struct hugepin_system_info *info = &trial->machine->info;
	int node = trial->request->node;
	struct hugepin_pages pool;
	uint64_t set_aside, have;
	bool one_node;

	if (!get_pages(trial, HUGEPIN_ALL_NODES, &pool)) {
		add_limit(trial, "kernel", 0,
			  format("the kernel shows no pool of %s pages",
				 human(trial->page_size).text),
			  NULL);
		return;
	}
	set_aside = trial->mount && trial->mount->page_size == trial->page_size ?
			    set_aside_pages(trial->mount, &pool) :
			    0;
	have = pool.allowed + set_aside;
	one_node = node != HUGEPIN_ALL_NODES && (node != 0 || info->node_count);
	if (one_node)
		add_node_limits(trial, set_aside);

	/* While other nodes have pages to spare, the kernel makes none on demand. */
	if (pool.allowed < pool.available && node != info->confined_node)
		add_supply(trial, "cpuset", have, 0,
			   format("the cpuset and memory policy allow %" PRIu64
				  " of %" PRIu64 " available pages",
				  pool.allowed, pool.available),
			   info->confined_node);
	else if (!one_node)
		add_supply(trial, "pool", have, pool.on_demand,
			   describe_pool("the pool", have, &pool), info->confined_node);
}

void for_each_cgroup_limit(const struct machine *machine, uint64_t page_size,
			   void (*visit)(const struct hugepin_cgroup_limit *limit,
					 uint64_t page_size, void *context),
			   void *context)
{
	struct hugepin_cgroup_limit limit = { .size = sizeof(limit) };

	for (size_t i = 0;; i++) {
		int err = hugepin_system_get_cgroup_limit(machine->system, page_size, i,
							  &limit);

		if (err == -ENOENT)
			return;
		if (err)
			complain("%s", hugepin_last_error());
		else if (limit.limit != HUGEPIN_UNLIMITED)
			visit(&limit, page_size, context);
	}
}

static void add_cgroup_limit(const struct hugepin_cgroup_limit *limit, uint64_t page_size,
			     void *context)
{
	const struct trial *trial = context;
	uint64_t enough = limit->usage + trial->verdict->bytes;

	if (limit->kind == HUGEPIN_CGROUP_MEMORY)
		enough += PROGRAM_BYTES;
	add_limit(trial, "cgroup", left(limit->limit, limit->usage),
		  format("%s/%s is %s, with %s in use", limit->directory, limit->file,
			 human(limit->limit).text, human(limit->usage).text),
		  write_command(trial->machine, roundup(enough, page_size),
				limit->directory, limit->file));
}

static void add_mount_limit(const struct trial *trial)
{
	const struct hugepin_mount *mount = trial->mount;
	const char *path = trial->request->mount;
	char *description, *command = NULL;
	uint64_t room = 0;

	if (!mount) {
		description = format("%s is not a hugetlbfs mount", path);
	} else if (mount->state != HUGEPIN_MOUNT_USABLE) {
		description = format("%s: %s", path, mount->reason);
	} else if (mount->page_size != trial->page_size) {
		description =
			format("%s has %s pages", path, human(mount->page_size).text);
	} else if (mount->quota != HUGEPIN_UNLIMITED) {
		room = mount->quota_free;
		description = format("%s has %s left of its size=%s", path,
				     human(room).text, human(mount->quota).text);
	} else {
		return;
	}
	/* Never advise covering an ordinary directory, or mounting where it may hang. */
	if (mount && mount->state != HUGEPIN_MOUNT_REMOTE &&
	    mount->state != HUGEPIN_MOUNT_HIDDEN)
		command = mount_command(trial->machine, mount, trial->verdict);
	add_limit(trial, "mount", room, description, command);
}

static void add_pin_limits(const struct trial *trial)
{
	const struct hugepin_system_info *info = &trial->machine->info;
	uint64_t overhead = 0;
	struct pinner pinner;

	if (!trial->machine->sysroot) {
		int err = pinner_open(&pinner);

		/* -ENOMEM is for want of locked memory, which is named below. */
		if (err && err != -ENOMEM)
			add_limit(trial, "backend", 0,
				  format("no RDMA device opens, and %s",
					 hugepin_last_error()),
				  NULL);
		if (!pinner.domain)
			overhead = RING_BYTES;
		if (!err)
			pinner_close(&pinner);
	}
	if (info->may_exceed_locked || info->max_locked == HUGEPIN_UNLIMITED)
		return;

	add_limit(trial, "memlock", left(info->max_locked, overhead),
		  format("locked memory (ulimit -l) is %s%s",
			 human(info->max_locked).text,
			 overhead ? ", some of it for io_uring" : ""),
		  memlock_command(trial->machine, trial->verdict->bytes + overhead));
}

static void try_page_size(struct trial trial, uint64_t page_size, struct verdict *verdict)
{
	trial.verdict = verdict;
	trial.page_size = page_size;
	trial.pages = (trial.request->bytes - 1) / page_size + 1;
	*verdict = (struct verdict){ .page_size = page_size,
				     .bytes = trial.pages * page_size };

	add_pool_limits(&trial);
	for_each_cgroup_limit(trial.machine, page_size, add_cgroup_limit, &trial);
	if (trial.request->mount)
		add_mount_limit(&trial);
	if (!trial.request->unpinned)
		add_pin_limits(&trial);
}

/* The one on top is listed last. */
static bool find_mount(const struct machine *machine, const char *path,
		       struct hugepin_mount *mount)
{
	for (size_t i = machine->info.mount_count; path && i--;) {
		if (!hugepin_system_get_mount(machine->system, i, mount) &&
		    strcmp(mount->path, path) == 0)
			return true;
	}
	return false;
}

static uint64_t usual_page_size(const struct hugepin_system_info *info)
{
	if (info->default_page_size)
		return info->default_page_size;
	return info->page_size_count ? info->page_sizes[0] : 2 << 20;
}

void verdict_reach(const struct machine *machine, const struct request *request,
		   struct verdict *verdict)
{
	struct hugepin_mount mount = { .size = sizeof(mount) };
	struct trial trial = { .machine = machine, .request = request };
	uint64_t fixed = request->page_size, usual = usual_page_size(&machine->info);

	if (find_mount(machine, request->mount, &mount))
		trial.mount = &mount;
	if (!fixed)
		fixed = mount.page_size;
	try_page_size(trial, fixed ? fixed : usual, verdict);

	/* Another size may do, unless most of one page would be wasted. */
	for (size_t i = 0; !fixed && i < machine->info.page_size_count; i++) {
		uint64_t page_size = machine->info.page_sizes[i];
		struct verdict other;

		if (verdict_is_yes(verdict) || page_size == usual ||
		    (page_size > usual && request->bytes < page_size / 2))
			continue;
		try_page_size(trial, page_size, &other);
		if (other.limits[0].room > verdict->limits[0].room) {
			verdict_free(verdict);
			*verdict = other;
		} else {
			verdict_free(&other);
		}
	}
}

void verdict_free(struct verdict *verdict)
{
	for (size_t i = 0; i < verdict->count; i++) {
		free(verdict->limits[i].description);
		free(verdict->limits[i].command);
	}
	free(verdict->limits);
}
