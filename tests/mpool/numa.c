/* Placement on the guest's two nodes, as move_pages() sees it. */
#include <numaif.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "tests/mpool/guest.h"

#define DEVICES "/sys/class/infiniband"
#define SECOND_NODE "/sys/devices/system/node/node1"
#define SIZE (8 * MIB)

/* How many of the bytes that a new pool gives are on node 1. */
static size_t bytes_on_second_node(const struct hugepin_mpool_attr *attr)
{
	struct hugepin_mpool *pool = new_pool(attr);
	char *memory = take_and_touch(pool, SIZE);
	static void *pages[SIZE / (4 * KIB)];
	static int nodes[COUNT(pages)];
	size_t bytes = 0;

	for (size_t i = 0; i < COUNT(pages); i++)
		pages[i] = memory + i * 4 * KIB;
	SYS(move_pages(0, COUNT(pages), pages, NULL, nodes, 0));
	for (size_t i = 0; i < COUNT(pages); i++) {
		/* Linux 6.1 answers only for the first base page of a hugetlb page. */
		if (nodes[i] < 0 && i % (HUGE / (4 * KIB)))
			nodes[i] = nodes[i - 1];
		REQUIRE(nodes[i] >= 0);
		bytes += nodes[i] == 1 ? 4 * KIB : 0;
	}
	ck_assert_int_eq(pool_info(pool, memory + SIZE - 1).node,
			 nodes[COUNT(nodes) - 1]);
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 0);
	end_pool(pool);
	return bytes;
}

/* The guest has one processor on each node. */
static void run_on(int node)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((size_t)node, &set);
	SYS(sched_setaffinity(0, sizeof(set), &set));
}

/* Private and shared, on hugetlb and on base pages. */
LOOP_TEST(pages_are_on_the_chosen_nodes, 4)
{
	struct hugepin_mpool_attr *attr = ATTR(.flags = _i % 2 ? HUGEPIN_MPOOL_SHARED : 0,
					       .page_size = _i / 2 ? 4 * KIB : HUGE);

	attr->numa = HUGEPIN_NUMA_INTERLEAVE;
	ck_assert_uint_eq(bytes_on_second_node(attr), SIZE / 2);
	attr->numa = HUGEPIN_NUMA_NODE;
	for (attr->node = 0; attr->node < NODES; attr->node++) {
		run_on(!attr->node);
		ck_assert_uint_eq(bytes_on_second_node(attr), attr->node ? SIZE : 0);
	}
}

LOOP_TEST(a_local_pool_stays_on_its_creators_node, NODES)
{
	struct hugepin_mpool *pool;

	run_on(_i);
	pool = new_pool(ATTR(.numa = HUGEPIN_NUMA_LOCAL));
	run_on(!_i);
	ck_assert_int_eq(pool_info(pool, take(pool, 100)).node, _i);
	end_pool(pool);
}

TEST(the_environment_chooses_the_node_unless_the_program_did)
{
	struct hugepin_mpool *pool;

	run_on(0);
	setenv("HUGEPIN_NODE", "1", 1);
	ck_assert_uint_eq(bytes_on_second_node(NULL), SIZE);
	ck_assert_uint_eq(bytes_on_second_node(ATTR(.numa = HUGEPIN_NUMA_NODE)), 0);
	setenv("HUGEPIN_NODE", "interleave", 1);
	ck_assert_uint_eq(bytes_on_second_node(NULL), SIZE / 2);
	setenv("HUGEPIN_NODE", "2", 1);
	FAILS(hugepin_mpool_create(NULL, &pool), -EINVAL, "HUGEPIN_NODE");
}

TEST(pages_follow_a_devices_node)
{
	struct hugepin_mpool_attr *attr =
		ATTR(.numa = HUGEPIN_NUMA_DEVICE, .device = "rxe0");

	/* Soft-RoCE has no node, so a made-up card stands in for one that has. */
	run_on(0);
	ck_assert_uint_eq(bytes_on_second_node(attr), 0);
	isolate_mounts();
	SYS(mount("none", DEVICES, "tmpfs", 0, NULL));
	SYS(mkdir(DEVICES "/card0", 0755));
	SYS(mkdir(DEVICES "/card0/device", 0755));
	write_text(DEVICES "/card0/device", "numa_node", "1\n");
	attr->device = "card0";
	ck_assert_uint_eq(bytes_on_second_node(attr), SIZE);
}

TEST(a_node_without_free_hugepages_raises_no_signal)
{
	size_t all = count_pages_on(0, "free_hugepages") * HUGE;
	struct hugepin_mpool *pool, *hog;

	hog = new_pool(ATTR(.numa = HUGEPIN_NUMA_NODE, .page_size = HUGE,
			    .flags = HUGEPIN_MPOOL_STRICT, .reserve_bytes = all));
	ck_assert(count_pages_on(0, "free_hugepages") == 0 &&
		  count_pages_on(1, "free_hugepages") > 0);
	check_limit(ATTR(.numa = HUGEPIN_NUMA_NODE), HUGE, "free on node 0");
	run_on(1);
	pool = new_pool(ATTR(.numa = HUGEPIN_NUMA_NODE));
	ck_assert_int_eq(pool_info(pool, take_and_touch(pool, HUGE)).node, 0);
	end_pool(pool);
	end_pool(hog);
}

/* The kernel makes as many as it can, and does not spend time on clearing them. */
static void set_second_nodes_hugepages(size_t count)
{
	char text[32];

	snprintf(text, sizeof(text), "%zu", count);
	write_text(SECOND_NODE, "hugepages/hugepages-2048kB/nr_hugepages", text);
}

static size_t second_nodes_meminfo(const char *key)
{
	FILE *file = fopen(SECOND_NODE "/meminfo", "re");
	char line[128];
	size_t kib = 0;

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof(line), file)) {
		if (strstr(line, key))
			kib = strtoul(strchr(line, ':') + 1, NULL, 10);
	}
	fclose(file);
	return kib * KIB;
}

/* More than the node could give even if the kernel reclaimed all that it can. */
static size_t too_much_for_second_node(void)
{
	return second_nodes_meminfo("MemFree:") + second_nodes_meminfo("FilePages:") +
	       second_nodes_meminfo("SReclaimable:") + 32 * MIB;
}

static void check_spill(const struct hugepin_mpool_attr *attr)
{
	const char *notice = latest_notice();
	struct hugepin_mpool *pool = new_pool(attr);

	take_and_touch(pool, too_much_for_second_node());
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 1);
	assert_says(notice, "node 1 has too little");
	end_pool(pool);
}

static void overflow_second_node(void)
{
	struct hugepin_mpool_attr *attr =
		ATTR(.numa = HUGEPIN_NUMA_NODE, .node = 1, .page_size = 4 * KIB);
	struct hugepin_mpool *pool;
	void *memory;

	check_spill(attr);
	attr->flags = HUGEPIN_MPOOL_STRICT;
	pool = new_pool(attr);
	FAILS(hugepin_mpool_alloc(pool, too_much_for_second_node(), 0, &memory), -ENOMEM,
	      "node 1 has too little");
	end_pool(pool);

	/* A mount without room sends the pool on to transparent hugepages. */
	isolate_mounts();
	mount_hugetlbfs("/mnt/full", "size=0");
	check_spill(ATTR(.numa = HUGEPIN_NUMA_NODE, .node = 1, .mount = "/mnt/full"));
}

TEST(a_node_without_free_memory_wakes_no_oom_killer)
{
	size_t before = count_pages_on(1, "nr_hugepages");
	pid_t child;
	int status;

	set_second_nodes_hugepages(second_nodes_meminfo("MemTotal:") / HUGE);
	/* In a child, so that the node gets its memory back even after a failure. */
	child = check_fork();
	if (!child) {
		write_text("/proc/self", "oom_score_adj", "1000");
		overflow_second_node();
		_exit(0);
	}
	status = wait_for(child);
	set_second_nodes_hugepages(before);
	ck_assert_int_eq(status, 0);
}
