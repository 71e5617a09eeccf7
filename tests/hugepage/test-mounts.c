/* Saved mount tables: what is found without statfs(). */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "tests/hugepage/sysroot.h"

#define TABLE "/proc/self/mounts"
#define GOOD_LINE "none /mnt/h hugetlbfs rw,pagesize=2M 0 0\n"

static struct hugepin_mount get_mount(size_t index)
{
	struct hugepin_mount mount = { .size = sizeof(mount) };

	ck_assert_int_eq(hugepin_system_get_mount(sysroot_open(), index, &mount), 0);
	return mount;
}

static struct hugepin_mount mount_with(const char *options)
{
	sysroot_write("/proc/meminfo", "MemTotal: 9 kB\nHugepagesize:     524288 kB\n");
	sysroot_write(TABLE, "none /mnt/h hugetlbfs %s 0 0\n", options);
	return get_mount(0);
}

static enum hugepin_mount_state state_between(const char *before, const char *after)
{
	sysroot_write(TABLE, "%s" GOOD_LINE "%s", before, after);
	return get_mount(0).state;
}

TEST(page_size_option_keeps_its_unit)
{
	ck_assert_uint_eq(mount_with("rw,pagesize=2M").page_size, 2097152);
	ck_assert_uint_eq(mount_with("rw,pagesize=1024M").page_size, 1073741824);
	ck_assert_uint_eq(mount_with("rw,pagesize=1G").page_size, 1073741824);
	ck_assert_uint_eq(mount_with("rw,pagesize=2048K").page_size, 2097152);
	ck_assert_uint_eq(mount_with("rw,pagesize=2MB").page_size, 2097152);
	ck_assert_uint_eq(mount_with("rw,pagesize=2097152").page_size, 2097152);
	ck_assert_uint_eq(mount_with("rw,pagesize=16g").page_size, 16 * GIB);
	ck_assert_int_eq(get_mount(0).source, HUGEPIN_SOURCE_OPTION);
	ck_assert_int_eq(get_mount(0).state, HUGEPIN_MOUNT_USABLE);
}

TEST(bad_page_size_is_not_replaced_by_the_default)
{
	static const char *const options[] = {
		"pagesize=",   "pagesize=,rw",
		"pagesize",    "pagesize=0",
		"pagesize=2X", "pagesize=2",
		"pagesize=3M", "pagesize=18014398509484032K",
	};

	for (size_t i = 0; i < HP_COUNT(options); i++) {
		struct hugepin_mount mount = mount_with(options[i]);

		ck_assert_msg(mount.state == HUGEPIN_MOUNT_NO_PAGE_SIZE, "%s",
			      options[i]);
		ck_assert_uint_eq(mount.page_size, 0);
		ck_assert_int_eq(mount.source, HUGEPIN_SOURCE_NONE);
		ck_assert_str_eq(mount.reason, "no valid page size");
	}
}

LOOP_TEST(options_are_found_in_any_order, 2)
{
	struct hugepin_mount mount =
		mount_with(_i ? "pagesize=1024M,min_size=2M,size=4G,gid=27,seclabel,rw" :
				"rw,seclabel,gid=27,size=4G,min_size=2M,pagesize=1024M");

	ck_assert_uint_eq(mount.page_size, GIB);
	ck_assert_uint_eq(mount.quota, 4 * GIB);
	ck_assert_uint_eq(mount.min_size, 2 * MIB);
}

TEST(no_option_means_the_default_size)
{
	struct hugepin_mount mount = mount_with("rw,relatime");

	ck_assert_uint_eq(mount.page_size, 512 * MIB);
	ck_assert_int_eq(mount.source, HUGEPIN_SOURCE_DEFAULT);
	ck_assert_uint_eq(mount.quota, HUGEPIN_UNLIMITED);

	sysroot_write("/proc/meminfo", "MemTotal: 9 kB\n");
	ck_assert_int_eq(get_mount(0).state, HUGEPIN_MOUNT_NO_PAGE_SIZE);
}

TEST(read_only_and_empty_mounts_are_unusable)
{
	ck_assert_int_eq(mount_with("ro,pagesize=2M").state, HUGEPIN_MOUNT_READ_ONLY);
	ck_assert_int_eq(mount_with("rw,errors=remount-ro").state, HUGEPIN_MOUNT_USABLE);
	ck_assert_int_eq(mount_with("rw,pagesize=2M,size=0").state, HUGEPIN_MOUNT_FULL);
}

TEST(long_overlay_line_is_not_a_mount)
{
	FILE *table = sysroot_create(TABLE);

	fputs("overlay /merged overlay rw,lowerdir=", table);
	while (ftell(table) < 64 << 10)
		fputs("/hugetlbfs:", table);
	fputs(",pagesize=1G 0 0\n" GOOD_LINE, table);
	fclose(table);

	ck_assert_uint_eq(sysroot_info().mount_count, 1);
	ck_assert_str_eq(get_mount(0).path, "/mnt/h");
}

/* Cut anywhere, "pagesize=1024M" would read as another size or as none. */
TEST(long_line_is_never_cut)
{
	for (int length = (16 << 10) - 48; length < 16 << 10; length++) {
		sysroot_write(TABLE,
			      GOOD_LINE "none /%0*d hugetlbfs rw,pagesize=1024M 0 0\n",
			      length, 0);
		ck_assert_uint_eq(sysroot_info().mount_count, 2);
		ck_assert_uint_eq(get_mount(1).page_size, GIB);
	}
}

TEST(escapes_are_decoded_once)
{
	sysroot_write(TABLE, "none /a\\040b\\011c\\012d\\134040\xff hugetlbfs rw 0 0\n");
	ck_assert_str_eq(get_mount(0).path, "/a b\tc\nd\\040\xff");
}

TEST(odd_lines_lose_no_mount)
{
	sysroot_write("/proc/mounts", "\r\n\nshort\nhugetlbfs /t tmpfs rw 0 0\n"
				      " /no-source hugetlbfs rw,pagesize=64K 0 0\r\n"
				      "none /last hugetlbfs rw,pagesize=32M");
	ck_assert_uint_eq(sysroot_info().mount_count, 2);
	ck_assert_str_eq(get_mount(0).path, "/no-source");
	ck_assert_uint_eq(get_mount(0).page_size, 64 * KIB);
	ck_assert_uint_eq(get_mount(1).page_size, 32 * MIB);
}

TEST(saved_table_in_another_form_is_refused)
{
	static const struct {
		const char *text, *message;
	} tables[] = {
		{ "proc /proc proc rw 0 0\rnone /h hugetlbfs rw 0 0\r", "CR alone" },
		{ "\rnone /h hugetlbfs rw\rproc /proc proc rw\n", "CR alone" },
		{ "/dev/sda on / type ext4 (rw)\nnone on /h type hugetlbfs (rw)\n",
		  "copy of /proc/mounts" },
	};
	struct hugepin_system_attr attr = { .size = sizeof(attr),
					    .sysroot = sysroot_path() };
	struct hugepin_system *system;

	for (size_t i = 0; i < HP_COUNT(tables); i++) {
		sysroot_write(TABLE, "%s", tables[i].text);
		ck_assert_int_eq(hugepin_system_open(&attr, &system), -EBADMSG);
		ck_assert_ptr_nonnull(strstr(hugepin_last_error(), tables[i].message));
	}

	/* The kernel does not escape a CR in a path. */
	sysroot_write(TABLE, GOOD_LINE "none /a\rb hugetlbfs rw 0 0\r\n");
	ck_assert_str_eq(get_mount(1).path, "/a\rb");
}

TEST(only_a_later_mount_at_or_above_it_hides_a_mount)
{
	ck_assert_int_eq(state_between("", "t /mnt/h tmpfs rw 0 0\n"),
			 HUGEPIN_MOUNT_HIDDEN);
	ck_assert_int_eq(state_between("", "t /mnt tmpfs rw 0 0\n"),
			 HUGEPIN_MOUNT_HIDDEN);
	ck_assert_int_eq(state_between("", GOOD_LINE), HUGEPIN_MOUNT_HIDDEN);
	ck_assert_int_eq(get_mount(1).state, HUGEPIN_MOUNT_USABLE);
	ck_assert_int_eq(state_between("systemd-1 /mnt/h autofs rw 0 0\n",
				       "t /mn tmpfs rw 0 0\nt /mnt/h/x tmpfs rw 0 0\n"
				       "/dev/sda / ext4 rw 0 0\n"),
			 HUGEPIN_MOUNT_USABLE);
}

TEST(mount_behind_a_network_mount_is_left_alone)
{
	ck_assert_int_eq(state_between("s:/ /mnt nfs4 rw 0 0\n", ""),
			 HUGEPIN_MOUNT_REMOTE);
	ck_assert_int_eq(state_between("s:/ / nfs4 rw 0 0\n", ""), HUGEPIN_MOUNT_USABLE);
}

TEST(every_one_of_100000_mounts_is_judged)
{
	struct hugepin_mount mount = { .size = sizeof(mount) };
	FILE *table = sysroot_create(TABLE);
	struct hugepin_system *system;
	size_t count = 0, wrong = 0;

	for (int i = 0; i < 90000; i++)
		fprintf(table, "none /var/lib/pods/%d/h hugetlbfs rw,pagesize=2M 0 0\n",
			i);
	for (int i = 0; i < 90000; i += 9)
		fprintf(table, "none /var/lib/pods/%d xfs rw 0 0\n", i);
	fclose(table);

	system = sysroot_open();
	for (; hugepin_system_get_mount(system, count, &mount) == 0; count++)
		wrong += (mount.state == HUGEPIN_MOUNT_HIDDEN) != (count % 9 == 0);
	ck_assert_uint_eq(count, 90000);
	ck_assert_uint_eq(wrong, 0);
}

TEST(unreadable_table_or_sysroot_is_an_error)
{
	struct hugepin_system_attr attr = { .size = sizeof(attr),
					    .sysroot = sysroot_path() };
	struct hugepin_system *system = NULL;

	ck_assert_int_eq(hugepin_system_open(&attr, &system), -ENOENT);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), attr.sysroot));
	sysroot_write(TABLE "/file", "the table is a directory");
	ck_assert_int_eq(hugepin_system_open(&attr, &system), -EISDIR);
	ck_assert_ptr_null(system);
}

TEST(bad_arguments_are_refused)
{
	struct hugepin_system_attr attr = { .size = sizeof(attr), .sysroot = "" };
	struct hugepin_mount mount = { .size = sizeof(mount) }, unsized = { 0 };
	struct hugepin_system *system;
	uint64_t bytes;

	ck_assert_int_eq(hugepin_system_open(NULL, NULL), -EINVAL);
	ck_assert_int_eq(hugepin_system_open(&attr, &system), -EINVAL);
	attr = (struct hugepin_system_attr){ .size = sizeof(size_t) };
	ck_assert_int_eq(hugepin_system_open(&attr, &system), -EINVAL);

	sysroot_write(TABLE, GOOD_LINE);
	system = sysroot_open();
	ck_assert_int_eq(hugepin_system_get_mount(system, 1, &mount), -ENOENT);
	ck_assert_int_eq(hugepin_system_get_mount(system, 0, &unsized), -EINVAL);
	ck_assert_int_eq(hugepin_system_get_mount(system, 0, NULL), -EINVAL);
	ck_assert_int_eq(hugepin_system_get_mount(NULL, 0, &mount), -EINVAL);
	ck_assert_int_eq(hugepin_system_get_info(NULL, NULL), -EINVAL);
	ck_assert_int_eq(hugepin_system_get_room(NULL, 2 * MIB, 0, &bytes), -EINVAL);
	ck_assert_int_eq(hugepin_system_get_room(system, 2 * MIB, 0, NULL), -EINVAL);
	hugepin_system_close(NULL);
}
