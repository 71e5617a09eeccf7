/* Real hugetlbfs mounts, in a mount namespace of the test's own. Needs the guest. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/hugepage/sysroot.h"

enum { NOBODY = 65534 };

static void mount_new(const char *type, const char *path, const char *options)
{
	mkdir(path, 0755);
	ck_assert_msg(mount("none", path, type, 0, options) == 0, "%s: %m", path);
}

/* Leaves an empty /mnt, and no hugetlbfs mount. */
static void isolate(void)
{
	ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
	ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	ck_assert_int_eq(umount("/dev/hugepages"), 0);
	ck_assert_int_eq(umount("/dev/hugepages1G"), 0);
	mount_new("tmpfs", "/mnt", "mode=755");
}

/* Its strings are gone by the time it is returned. */
static struct hugepin_mount find_mount(const char *path)
{
	struct hugepin_mount found = { .size = sizeof(found) };
	struct hugepin_system *system;
	size_t i = 0;

	ck_assert_int_eq(hugepin_system_open(NULL, &system), 0);
	do
		ck_assert_int_eq(hugepin_system_get_mount(system, i++, &found), 0);
	while (strcmp(found.path, path) != 0);
	hugepin_system_close(system);
	return found;
}

static bool is_mapped_from(const void *address, const char *directory)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool found = false;
	char line[512];

	ck_assert_ptr_nonnull(maps);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		uintptr_t start = strtoul(line, &dash, 16);

		if (start <= (uintptr_t)address &&
		    (uintptr_t)address < strtoul(dash + 1, NULL, 16))
			found = strstr(line, directory);
	}
	fclose(maps);
	return found;
}

TEST(pool_passes_over_unusable_mounts)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr),
					   .flags = HUGEPIN_MPOOL_STRICT,
					   .page_size = 2 * MIB };
	struct hugepin_mpool *pool;
	void *memory;

	isolate();
	mount_new("hugetlbfs", "/mnt/unwritable", "pagesize=2M,mode=755");
	mount_new("hugetlbfs", "/mnt/source", "pagesize=2M");
	ck_assert_int_eq(mkdir("/mnt/source/part", 0777) | mkdir("/mnt/gone", 0755), 0);
	ck_assert_int_eq(mount("/mnt/source/part", "/mnt/gone", NULL, MS_BIND, NULL), 0);
	ck_assert_int_eq(chmod("/mnt/gone", 0777) | rmdir("/mnt/source/part"), 0);
	ck_assert_int_eq(umount("/mnt/source"), 0);
	mount_new("hugetlbfs", "/mnt/hidden", "pagesize=2M,mode=1777");
	mount_new("tmpfs", "/mnt/hidden", "mode=1777");
	mount_new("hugetlbfs", "/mnt/good", "pagesize=2M,mode=1777");
	ck_assert_int_eq(setresgid(NOBODY, NOBODY, 0) | setresuid(NOBODY, NOBODY, 0), 0);

	ck_assert_int_eq(find_mount("/mnt/unwritable").state, HUGEPIN_MOUNT_DENIED);
	ck_assert_int_eq(find_mount("/mnt/gone").state, HUGEPIN_MOUNT_MISSING);
	ck_assert_int_eq(find_mount("/mnt/hidden").state, HUGEPIN_MOUNT_HIDDEN);
	ck_assert_uint_eq(find_mount("/mnt/hidden").page_size, 2 * MIB);
	ck_assert_int_eq(find_mount("/mnt/good").state, HUGEPIN_MOUNT_USABLE);

	ck_assert_int_eq(hugepin_mpool_create(&attr, &pool), 0);
	ck_assert_int_eq(hugepin_mpool_alloc(pool, 2 * MIB, 0, &memory), 0);
	ck_assert(is_mapped_from(memory, "/mnt/good/"));
	ck_assert_int_eq(hugepin_mpool_destroy(pool), 0);
}

TEST(statfs_gives_the_page_size_at_any_path)
{
	static const char path[] = "/mnt/a b\t\"c\"\n\\040\033[2J\xff";

	isolate();
	mount_new("hugetlbfs", path, "pagesize=1G");
	ck_assert_uint_eq(find_mount(path).page_size, GIB);
	ck_assert_int_eq(find_mount(path).source, HUGEPIN_SOURCE_STATFS);
	ck_assert_uint_eq(find_mount(path).quota, HUGEPIN_UNLIMITED);
	ck_assert_int_eq(find_mount(path).state, HUGEPIN_MOUNT_USABLE);

	ck_assert_int_eq(mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL),
			 0);
	ck_assert_int_eq(find_mount(path).state, HUGEPIN_MOUNT_READ_ONLY);
}

TEST(block_size_of_a_covering_tmpfs_is_no_page_size)
{
	isolate();
	mount_new("hugetlbfs", "/mnt/h", "pagesize=2M");
	mount_new("tmpfs", "/mnt", NULL);
	ck_assert_int_eq(find_mount("/mnt/h").state, HUGEPIN_MOUNT_HIDDEN);
	ck_assert_int_eq(mkdir("/mnt/h", 0777), 0);
	ck_assert_int_eq(find_mount("/mnt/h").state, HUGEPIN_MOUNT_HIDDEN);
	ck_assert_uint_eq(find_mount("/mnt/h").page_size, 2 * MIB);
}

TEST(mount_that_was_moved_under_a_later_tmpfs_is_usable)
{
	isolate();
	mount_new("hugetlbfs", "/mnt/early", "pagesize=2M");
	mount_new("tmpfs", "/mnt/late", NULL);
	ck_assert_int_eq(mkdir("/mnt/late/h", 0755), 0);
	ck_assert_int_eq(mount("/mnt/early", "/mnt/late/h", NULL, MS_MOVE, NULL), 0);
	ck_assert_int_eq(find_mount("/mnt/late/h").state, HUGEPIN_MOUNT_USABLE);
}

/* From now on, a look at any file system by path kills the test. */
static void forbid_statfs_and_access(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statfs, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_faccessat2, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { sizeof(rules) / sizeof(rules[0]), rules };

	ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/* The guest's /run/guest is a 9p mount, which stands in for a dead NFS server. */
TEST(network_mount_is_never_touched)
{
	isolate();
	mount_new("hugetlbfs", "/mnt/covered", "pagesize=2M");
	ck_assert_int_eq(mount("/run/guest", "/mnt/covered", NULL, MS_BIND, NULL), 0);
	mount_new("hugetlbfs", "/run/guest/behind", "pagesize=2M");

	forbid_statfs_and_access();
	ck_assert_int_eq(find_mount("/mnt/covered").state, HUGEPIN_MOUNT_HIDDEN);
	ck_assert_int_eq(find_mount("/run/guest/behind").state, HUGEPIN_MOUNT_REMOTE);
}

static void take_page(const char *directory)
{
	int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	ck_assert_ptr_ne(mmap(NULL, 2 * MIB, PROT_WRITE, MAP_SHARED, fd, 0), MAP_FAILED);
	close(fd);
}

TEST(quota_is_followed_until_it_is_used_up)
{
	isolate();
	mount_new("hugetlbfs", "/mnt/size", "pagesize=2M,size=4M");
	mount_new("hugetlbfs", "/mnt/zero", "pagesize=2M,size=0");
	mount_new("hugetlbfs", "/mnt/least", "pagesize=2M,min_size=2M");
	mount_new("hugetlbfs", "/mnt/inodes", "pagesize=2M,size=4M,nr_inodes=2");

	ck_assert_int_eq(find_mount("/mnt/zero").state, HUGEPIN_MOUNT_FULL);
	ck_assert_uint_eq(find_mount("/mnt/least").quota, HUGEPIN_UNLIMITED);
	ck_assert_uint_eq(find_mount("/mnt/least").min_size, 2 * MIB);
	take_page("/mnt/size");
	ck_assert_uint_eq(find_mount("/mnt/size").quota, 4 * MIB);
	ck_assert_uint_eq(find_mount("/mnt/size").quota_free, 2 * MIB);
	take_page("/mnt/size");
	ck_assert_int_eq(find_mount("/mnt/size").state, HUGEPIN_MOUNT_FULL);
	take_page("/mnt/inodes");
	ck_assert_int_eq(find_mount("/mnt/inodes").state, HUGEPIN_MOUNT_FULL);

	/* Now, so that the next test finds the reserved page returned. */
	ck_assert_int_eq(umount("/mnt/least"), 0);
}
