/* cgroup limits of both versions, from saved files. */
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "tests/hugepage/sysroot.h"

#define CGROUP "/sys/fs/cgroup"

static void write_machine(const char *mounts, const char *membership)
{
	struct hugepin_pages plenty = { .total = 1000, .free = 1000 };

	sysroot_pool(64 * KIB, HUGEPIN_ALL_NODES, plenty);
	sysroot_pool(2 * MIB, HUGEPIN_ALL_NODES, plenty);
	sysroot_pool(512 * MIB, HUGEPIN_ALL_NODES, plenty);
	sysroot_pool(GIB, HUGEPIN_ALL_NODES, plenty);
	sysroot_write("/proc/self/mounts", "%s", mounts);
	sysroot_write("/proc/self/cgroup", "%s", membership);
}

static void write_v2(const char *membership)
{
	write_machine("none " CGROUP " cgroup2 rw 0 0\nnone /run/other cgroup2 rw 0 0\n",
		      membership);
}

static void write_v1(void)
{
	write_machine("none " CGROUP "/unified cgroup2 rw 0 0\n"
		      "none " CGROUP "/hugetlb cgroup rw,pids,hugetlb 0 0\n",
		      "9:name=hugetlbx:/other\n4:pids,hugetlb:/docker/a:b\n0::/other\n");
}

static void write_limit(const char *directory, const char *stem, const char *limit,
			const char *usage)
{
	bool v1 = strstr(directory, CGROUP "/hugetlb");
	char name[64];

	snprintf(name, sizeof(name), "%s.%s", stem, v1 ? "limit_in_bytes" : "max");
	sysroot_write_in(directory, name, limit);
	snprintf(name, sizeof(name), "%s.%s", stem, v1 ? "usage_in_bytes" : "current");
	sysroot_write_in(directory, name, usage);
}

static uint64_t room(uint64_t page_size)
{
	return sysroot_room(page_size, HUGEPIN_ALL_NODES);
}

static struct hugepin_cgroup_limit get_limit(uint64_t page_size, size_t index)
{
	struct hugepin_cgroup_limit limit = { .size = sizeof(limit) };

	ck_assert_int_eq(
		hugepin_system_get_cgroup_limit(sysroot_open(), page_size, index, &limit),
		0);
	return limit;
}

TEST(tightest_ancestor_decides)
{
	write_v2("0::/slurm/job/step\n");
	sysroot_write(CGROUP "/slurm/job/step/cgroup.procs", "1\n");
	write_limit(CGROUP "/slurm/job", "hugetlb.2MB", "max", "0");
	write_limit(CGROUP "/slurm", "hugetlb.2MB", "67108864", "58720256");

	ck_assert_uint_eq(room(2 * MIB), 8 * MIB);
	ck_assert_uint_eq(room(GIB), 1000 * GIB);
	ck_assert_str_eq(sysroot_info().cgroup, CGROUP "/slurm/job/step");
	ck_assert_uint_eq(get_limit(2 * MIB, 0).limit, HUGEPIN_UNLIMITED);
	ck_assert_str_eq(get_limit(2 * MIB, 1).directory, CGROUP "/slurm");
	ck_assert_str_eq(get_limit(2 * MIB, 1).file, "hugetlb.2MB.max");
}

TEST(reservation_limit_counts_too)
{
	write_v2("0::/\n");
	write_limit(CGROUP, "hugetlb.64KB", "max", "0");
	write_limit(CGROUP, "hugetlb.64KB.rsvd", "200000", "0");
	write_limit(CGROUP, "hugetlb.1GB.rsvd", "1073741824", "2147483648");

	ck_assert_uint_eq(room(64 * KIB), 192 * KIB);
	ck_assert_uint_eq(room(GIB), 0);
	ck_assert_int_eq(get_limit(64 * KIB, 1).kind, HUGEPIN_CGROUP_RESERVATION);
}

TEST(memory_limit_counts_only_with_hugetlb_accounting)
{
	write_v2("0::/job\n");
	write_limit(CGROUP "/job", "memory", "104857600", "94371840");
	sysroot_write(CGROUP "/job/memory.stat",
		      "inactive_file 20971520\nactive_file 0\n");
	ck_assert_uint_eq(room(2 * MIB), 2000 * MIB);

	sysroot_write("/proc/self/mounts",
		      "none " CGROUP " cgroup2 rw,memory_hugetlb_accounting 0 0\n");
	ck_assert_uint_eq(room(2 * MIB), 30 * MIB);
}

TEST(version_1_wins_where_it_has_the_controller)
{
	write_v1();
	write_limit(CGROUP "/hugetlb/docker/a:b", "hugetlb.512MB", "2147483648",
		    "536870912");
	/* No limit, as a kernel with 64 KiB base pages says it. */
	write_limit(CGROUP "/hugetlb", "hugetlb.512MB", "9223372036854710272", "0");

	ck_assert_int_eq(sysroot_info().cgroup_version, 1);
	ck_assert_uint_eq(room(512 * MIB), 1536 * MIB);
	ck_assert_uint_eq(get_limit(512 * MIB, 1).limit, HUGEPIN_UNLIMITED);
}

TEST(container_that_mounts_only_its_subtree_finds_its_limit)
{
	write_v1();
	write_limit(CGROUP "/hugetlb", "hugetlb.2MB", "4194304", "0");
	ck_assert_str_eq(sysroot_info().cgroup, CGROUP "/hugetlb");
	ck_assert_uint_eq(room(2 * MIB), 4 * MIB);
}

TEST(limits_of_a_namespace_that_we_are_outside_do_not_apply)
{
	write_v2("0::/../elsewhere\n");
	write_limit(CGROUP, "hugetlb.2MB", "0", "0");
	ck_assert_ptr_null(sysroot_info().cgroup);
	ck_assert_uint_eq(room(2 * MIB), 2000 * MIB);
}

TEST(limit_without_its_usage_is_an_error)
{
	uint64_t bytes;

	write_v2("0::/\n");
	sysroot_write(CGROUP "/hugetlb.2MB.max", "0\n");
	ck_assert_int_eq(hugepin_system_get_room(sysroot_open(), 2 * MIB,
						 HUGEPIN_ALL_NODES, &bytes),
			 -ENODATA);
}
