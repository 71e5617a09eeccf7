/* Hugepage pools, nodes, transparent hugepages and the process, from saved files. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/hugepage/sysroot.h"

#define ALL HUGEPIN_ALL_NODES
#define POOL(...) ((struct hugepin_pages){ __VA_ARGS__ })
#define THP "/sys/kernel/mm/transparent_hugepage"

static struct hugepin_pages get_pages(uint64_t page_size, int node)
{
	struct hugepin_pages pages = { .size = sizeof(pages) };

	ck_assert_int_eq(
		hugepin_system_get_pages(sysroot_open(), page_size, node, &pages), 0);
	return pages;
}

/* 70 pages are available: 20 are free on node 0, and 80 on node 10. */
static void write_two_nodes(void)
{
	sysroot_pool(2 * MIB, ALL, POOL(.total = 200, .free = 100, .reserved = 30));
	sysroot_pool(2 * MIB, 0, POOL(.total = 100, .free = 20));
	sysroot_pool(2 * MIB, 10, POOL(.total = 100, .free = 80));
	sysroot_write("/sys/devices/system/node/node2/cpulist",
		      "a node without memory\n");
}

TEST(reserved_pages_are_not_available)
{
	write_two_nodes();
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).total, 200);
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).available, 70);
	ck_assert_uint_eq(get_pages(2 * MIB, 0).available, 20);
	ck_assert_uint_eq(get_pages(2 * MIB, 10).free, 80);
	ck_assert_uint_eq(get_pages(2 * MIB, 10).available, 70);
	ck_assert_uint_eq(sysroot_room(2 * MIB, ALL), 140 * MIB);
}

TEST(only_nodes_with_memory_and_real_sizes_exist)
{
	struct hugepin_pages pages = { .size = sizeof(pages) };
	struct hugepin_system_info info;

	write_two_nodes();
	info = sysroot_info();
	ck_assert_uint_eq(info.node_count, 2);
	ck_assert_int_eq(info.nodes[1], 10);
	ck_assert_int_eq(info.confined_node, ALL);
	ck_assert_int_eq(hugepin_system_get_pages(sysroot_open(), 2 * MIB, 2, &pages),
			 -ENOENT);
	ck_assert_int_eq(hugepin_system_get_pages(sysroot_open(), 2 * MIB, -2, &pages),
			 -ENOENT);
	ck_assert_int_eq(hugepin_system_get_pages(sysroot_open(), GIB, ALL, &pages),
			 -ENOENT);
}

TEST(cpuset_confines_the_process)
{
	write_two_nodes();
	sysroot_write("/proc/self/status",
		      "Mems_allowed:\t7\nMems_allowed_list:\t0-2,11\n");
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).allowed, 20);
	ck_assert_uint_eq(sysroot_room(2 * MIB, 10), 0);
	ck_assert_int_eq(sysroot_info().confined_node, 0);
	ck_assert_int_eq(hugepin_system_node_allowed(sysroot_open(), 1), 1);
	ck_assert_int_eq(hugepin_system_node_allowed(sysroot_open(), 10), 0);
	ck_assert_int_eq(hugepin_system_node_allowed(sysroot_open(), 1 << 20), 0);
}

TEST(only_a_binding_policy_confines_the_process)
{
	write_two_nodes();
	sysroot_write("/proc/self/numa_maps",
		      "00400000 bind=static:0 file=/bin/x mapped=1\n");
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).allowed, 20);
	sysroot_write("/proc/self/numa_maps",
		      "00400000 prefer:0 file=/bind:0 mapped=1\n");
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).allowed, 70);
}

TEST(overcommit_is_bounded_by_surplus_and_free_memory)
{
	sysroot_pool(2 * MIB, ALL,
		     POOL(.total = 9, .free = 1, .surplus = 4, .overcommit = 10));
	ck_assert_uint_eq(sysroot_room(2 * MIB, ALL), 14 * MIB);
	sysroot_write("/proc/meminfo", "MemAvailable:    5000 kB\n");
	ck_assert_uint_eq(get_pages(2 * MIB, ALL).on_demand, 2);
	sysroot_pool(2 * MIB, ALL, POOL(.total = 9, .surplus = 4, .overcommit = 1));
	ck_assert_uint_eq(sysroot_room(2 * MIB, ALL), 0);
}

TEST(machine_with_64k_base_pages_has_its_own_sizes)
{
	struct hugepin_system_info info;

	sysroot_write("/proc/meminfo", "Hugepagesize:     524288 kB\n");
	sysroot_pool(16 * GIB, ALL, POOL(.total = 3, .free = 3));
	sysroot_pool(512 * MIB, ALL, POOL(.total = 8, .free = 8));
	sysroot_pool(2 * MIB, ALL, POOL(0));
	sysroot_write(THP "/hpage_pmd_size", "536870912\n");

	info = sysroot_info();
	ck_assert_uint_eq(info.default_page_size, 512 * MIB);
	ck_assert_uint_eq(info.thp_size, 512 * MIB);
	ck_assert_uint_eq(info.page_size_count, 3);
	ck_assert_uint_eq(info.page_sizes[0], 2 * MIB);
	ck_assert_uint_eq(info.page_sizes[2], 16 * GIB);
	/* Without NUMA, node 0 is the machine. */
	ck_assert_uint_eq(sysroot_room(16 * GIB, 0), 48 * GIB);
}

TEST(meminfo_stands_in_for_a_missing_sys)
{
	sysroot_write("/proc/meminfo", "HugePages_Total: 10\nHugePages_Free: 8\r\n"
				       "HugePages_Rsvd: 3\nHugepagesize: 2048 kB\n");
	sysroot_write("/proc/sys/vm/nr_overcommit_hugepages", "1\n");
	ck_assert_uint_eq(sysroot_room(2 * MIB, ALL), 12 * MIB);
}

TEST(garbled_counter_is_an_error_that_names_it)
{
	uint64_t bytes;

	write_two_nodes();
	sysroot_write("/sys/kernel/mm/hugepages/hugepages-2048kB/resv_hugepages",
		      "many\n");
	ck_assert_int_eq(hugepin_system_get_room(sysroot_open(), 2 * MIB, ALL, &bytes),
			 -EBADMSG);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), "resv_hugepages"));
}

TEST(counters_are_read_afresh)
{
	struct hugepin_system *system;
	uint64_t bytes;

	write_two_nodes();
	system = sysroot_open();
	sysroot_pool(2 * MIB, ALL, POOL(.total = 200, .free = 1));
	ck_assert_int_eq(hugepin_system_get_room(system, 2 * MIB, ALL, &bytes), 0);
	ck_assert_uint_eq(bytes, 2 * MIB);
}

TEST(thp_mode_follows_the_most_specific_switch)
{
	sysroot_write(THP "/hpage_pmd_size", "2097152\n");
	ck_assert_int_eq(sysroot_info().thp, HUGEPIN_THP_UNSUPPORTED);
	sysroot_write(THP "/enabled", "always [madvise] never\n");
	sysroot_write(THP "/hugepages-2048kB/enabled",
		      "always [inherit] madvise never\n");
	ck_assert_int_eq(sysroot_info().thp, HUGEPIN_THP_MADVISE);
	sysroot_write(THP "/hugepages-2048kB/enabled",
		      "[always] inherit madvise never\n");
	ck_assert_int_eq(sysroot_info().thp, HUGEPIN_THP_ALWAYS);
	sysroot_write("/proc/self/status", "THP_enabled:\t0\n");
	ck_assert_int_eq(sysroot_info().thp, HUGEPIN_THP_NEVER);
}

TEST(capability_counts_only_outside_a_user_namespace)
{
	sysroot_write("/proc/self/status", "CapEff:\t00000000a80425fb\n");
	ck_assert(!sysroot_info().may_exceed_locked);
	ck_assert(!sysroot_info().locked_known);
	sysroot_write("/proc/self/status", "CapEff:\t0000000000004000\n");
	sysroot_write("/proc/self/uid_map", "         0          0 4294967295\n");
	ck_assert(sysroot_info().may_exceed_locked);
	sysroot_write("/proc/self/uid_map", "         0       1000          1\n");
	ck_assert(!sysroot_info().may_exceed_locked);
}

TEST(this_process_sees_its_own_locked_limit)
{
	struct hugepin_system_info info = { .size = sizeof(info) };
	struct rlimit limit = { 20 * KIB, 28 * KIB };
	struct hugepin_system *system;

	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ck_assert_int_eq(hugepin_system_open(NULL, &system), 0);
	ck_assert_int_eq(hugepin_system_get_info(system, &info), 0);
	ck_assert(info.locked_known);
	ck_assert_uint_eq(info.max_locked, 20 * KIB);
	ck_assert_uint_eq(info.max_locked_hard, 28 * KIB);
	hugepin_system_close(system);
}
