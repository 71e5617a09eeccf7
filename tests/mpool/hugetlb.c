/* Real hugetlb pages: which ones a pool takes, each limit on them, and what it leaves. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "tests/mpool/guest.h"

#define UNIFIED "/sys/fs/cgroup"

enum { NOBODY = 65534, STRICT = HUGEPIN_MPOOL_STRICT, SHARED = HUGEPIN_MPOOL_SHARED };

static void check_pages(struct hugepin_mpool *pool, size_t size,
			enum hugepin_backing backing, size_t page_size)
{
	struct hugepin_mpool_info info = pool_info(pool, take_and_touch(pool, size));

	ck_assert_str_eq(hugepin_backing_name(info.backing),
			 hugepin_backing_name(backing));
	ck_assert_uint_eq(info.page_size, page_size);
	ck_assert_uint_eq(
		((uintptr_t)info.chunk.iov_base | info.chunk.iov_len) % page_size, 0);
}

/* Reserves all but @spared of the 2 MiB pages, until the process ends. */
static void use_up_pages(size_t spared)
{
	ck_assert(mmap(NULL, (available_pages() - spared) * HUGE, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | 21 << MAP_HUGE_SHIFT,
		       -1, 0) != MAP_FAILED);
}

TEST(the_page_size_follows_the_need)
{
	size_t available = available_pages();
	struct hugepin_mpool *pool = new_pool(NULL);

	check_pages(pool, 100, HUGEPIN_BACKING_HUGETLBFS, HUGE);
	ck_assert_uint_eq(available_pages(), available - 1);
	check_pages(pool, GIB, HUGEPIN_BACKING_HUGETLBFS, GIB);
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 0);
	end_pool(pool);
	ck_assert_uint_eq(available_pages(), available);
}

TEST(the_page_size_can_be_chosen)
{
	struct hugepin_mpool *pool, *second;

	setenv("HUGEPIN_PAGE_SIZE", "1 GiB", 1);
	isolate_mounts();
	pool = new_pool(NULL);
	check_pages(pool, 100, HUGEPIN_BACKING_HUGETLB, GIB);
	/* That was the only one. */
	second = new_pool(NULL);
	check_pages(second, 100, HUGEPIN_BACKING_HUGETLB, HUGE);
	ck_assert_uint_eq(pool_stats(second).fallbacks, 1);
	end_pool(second);
	end_pool(pool);

	pool = new_pool(ATTR(.page_size = 4 * KIB, .flags = STRICT));
	check_pages(pool, HUGE, HUGEPIN_BACKING_BASE, 4 * KIB);
	end_pool(pool);
}

TEST(the_last_pages_are_used_before_falling_back)
{
	struct hugepin_mpool *pool = new_pool(NULL);

	use_up_pages(5);
	for (int i = 0; i < 5; i++)
		check_pages(pool, HUGE, HUGEPIN_BACKING_HUGETLBFS, HUGE);
	/* The free 1 GiB page is not for this. */
	check_pages(pool, 100, HUGEPIN_BACKING_THP, HUGE);
	end_pool(pool);
}

LOOP_TEST(running_out_of_hugepages_raises_no_signal, 2)
{
	use_up_pages(1);
	check_limit(ATTR(.flags = _i ? SHARED : 0), 8 * MIB,
		    "1 hugepages of 2048 KiB are free");
}

TEST(a_mounts_quota_raises_no_signal)
{
	struct hugepin_mpool *pool;

	isolate_mounts();
	mount_hugetlbfs("/mnt/small", "size=2M");
	SYS(mkdir("/mnt/small/job", 0700));
	check_limit(ATTR(.mount = "/mnt/small/job"), 8 * MIB, "size= of /mnt/small");
	FAILS(hugepin_mpool_create(ATTR(.mount = "/mnt/small", .page_size = GIB), &pool),
	      -EINVAL, "page_size");

	/* A pool that is not tied to the mount gets the same pages without it. */
	pool = new_pool(ATTR(.flags = STRICT));
	check_pages(pool, HUGE, HUGEPIN_BACKING_HUGETLBFS, HUGE);
	check_pages(pool, 8 * MIB, HUGEPIN_BACKING_HUGETLB, HUGE);
	end_pool(pool);
}

TEST(unusable_mounts_are_passed_over)
{
	struct hugepin_mpool *pool;
	struct statfs good;

	isolate_mounts();
	mount_hugetlbfs("/mnt/unwritable", "mode=755");
	SYS(mkdir("/mnt/covered", 0755));
	mount_hugetlbfs("/mnt/covered/gone", "mode=777");
	SYS(mount("none", "/mnt/covered", "tmpfs", 0, NULL));
	mount_hugetlbfs("/mnt/hidden", "mode=777");
	SYS(mount("none", "/mnt/hidden", "tmpfs", 0, NULL));
	mount_hugetlbfs("/mnt/good one", "mode=777,size=8M");
	SYS(setuid(NOBODY));

	pool = new_pool(NULL);
	check_pages(pool, 100, HUGEPIN_BACKING_HUGETLBFS, HUGE);
	SYS(statfs("/mnt/good one", &good));
	ck_assert_uint_eq(good.f_bfree, good.f_blocks - 1);
	end_pool(pool);
}

static void check_cgroup_limit(const char *root, const char *limit, unsigned flags)
{
	char group[64];

	require_guest();
	stpcpy(stpcpy(group, root), "/pool-test");
	SYS(mkdir(group, 0755));
	write_text(group, limit, "2097152");
	write_text(group, "cgroup.procs", "0");
	check_limit(ATTR(.flags = flags), 8 * MIB, limit);
	write_text(root, "cgroup.procs", "0");
	SYS(rmdir(group));
}

LOOP_TEST(a_cgroups_limit_raises_no_signal, 4)
{
	check_cgroup_limit(UNIFIED, _i % 2 ? "hugetlb.2MB.rsvd.max" : "hugetlb.2MB.max",
			   _i / 2 ? SHARED : 0);
}

static bool take_controller(void)
{
	return mount("none", "/mnt", "cgroup", 0, "hugetlb") == 0;
}

/* A hierarchy that is unmounted while it has a dying group keeps its controller. */
static bool has_only_the_root_group(void)
{
	FILE *file = fopen("/proc/cgroups", "re");
	char line[128];
	bool alone = false;

	ck_assert_ptr_nonnull(file);
	while (fgets(line, sizeof(line), file))
		alone |= fnmatch("hugetlb\t*\t1\t1\n", line, 0) == 0;
	fclose(file);
	return alone;
}

static bool return_controller(void)
{
	int fd = open(UNIFIED "/cgroup.subtree_control", O_WRONLY);
	ssize_t written = write(fd, "+hugetlb", strlen("+hugetlb"));

	close(fd);
	return written > 0;
}

/* The kernel frees groups and controllers in its own time. The harness ends a hang. */
static void persist(bool (*step)(void))
{
	while (!step())
		usleep(100000);
}

TEST(a_version_1_cgroups_limit_raises_no_signal)
{
	pid_t child;
	int status;

	isolate_mounts();
	write_text(UNIFIED, "cgroup.subtree_control", "-hugetlb");
	persist(take_controller);
	/* In a child, so that the controller is returned even after a failure. */
	child = check_fork();
	if (!child) {
		check_cgroup_limit("/mnt", "hugetlb.2MB.limit_in_bytes", 0);
		_exit(0);
	}
	status = wait_for(child);
	rmdir("/mnt/pool-test");
	persist(has_only_the_root_group);
	SYS(umount("/mnt"));
	persist(return_controller);
	ck_assert_int_eq(status, 0);
}

static bool is_empty(const char *path)
{
	DIR *directory = opendir(path);
	int entries = 0;

	ck_assert_ptr_nonnull(directory);
	while (readdir(directory))
		entries++;
	closedir(directory);
	return entries == 2;
}

LOOP_TEST(a_killed_process_leaves_nothing, 3)
{
	struct hugepin_mpool_attr *attr = ATTR(.flags = STRICT | (_i ? SHARED : 0),
					       .mount = _i < 2 ? "/mnt/huge" : NULL);
	size_t free_pages = count_pages("free_hugepages");
	size_t reserved = count_pages("resv_hugepages");
	pid_t child;

	isolate_mounts();
	mount_hugetlbfs("/mnt/huge", "size=8M");
	child = fork();
	if (!child) {
		struct hugepin_mpool *pool;
		void *memory;

		/* On the mount, the second request fails after its file was made. */
		if (hugepin_mpool_create(attr, &pool) < 0 ||
		    hugepin_mpool_alloc(pool, 4 * MIB, 0, &memory) < 0 ||
		    (attr->mount &&
		     hugepin_mpool_alloc(pool, 6 * MIB, 0, &memory) == 0) ||
		    count_pages("free_hugepages") != free_pages - 2)
			_exit(1);
		raise(SIGKILL);
	}
	ck_assert_int_eq(wait_for(child), 128 + SIGKILL);
	ck_assert(is_empty("/mnt/huge"));
	ck_assert_uint_eq(count_pages("free_hugepages"), free_pages);
	ck_assert_uint_eq(count_pages("resv_hugepages"), reserved);
}

static int write_as_first_process(atomic_int *written, int byte)
{
	struct hugepin_mpool *pool;
	void *memory = NULL;

	if (getpid() == 1 &&
	    hugepin_mpool_create(
		    ATTR(.flags = STRICT | SHARED, .mount = "/dev/hugepages"), &pool) ==
		    0 &&
	    hugepin_mpool_zalloc(pool, HUGE, 0, &memory) == 0)
		memset(memory, byte, HUGE);
	for (++*written; *written < 2;)
		usleep(1000);
	return !memory || !is_filled(memory, HUGE, byte);
}

TEST(processes_with_the_same_pid_share_a_mount_but_no_pages)
{
	atomic_int *written = mmap(NULL, sizeof(*written), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t children[2];

	for (int i = 0; i < 2; i++) {
		pid_t first;

		children[i] = fork();
		if (children[i])
			continue;
		SYS(unshare(CLONE_NEWPID));
		first = fork();
		_exit(first ? wait_for(first) : write_as_first_process(written, i + 1));
	}
	ck_assert_int_eq(wait_for(children[0]), 0);
	ck_assert_int_eq(wait_for(children[1]), 0);
}

/* What libibverbs does with fork support on. It fails on part of a hugetlb page. */
static int hide_from_children(struct fake_backend *fake, const struct fake_pin *pin)
{
	(void)fake;
	if (((uintptr_t)pin->address | pin->length) % HUGE)
		return -EINVAL;
	return madvise(pin->address, pin->length, MADV_DONTFORK) < 0 ? -errno : 0;
}

/* In the second round the get asks for more rights than the chunk has, and pins again. */
LOOP_TEST(a_backend_is_given_whole_hugepages, 2)
{
	struct fake_backend fake = { .before_pin = hide_from_children };
	struct hugepin_rcache *cache =
		fake_cache(&fake, (struct hugepin_rcache_attr){ 0 });
	struct hugepin_mpool *pool = new_pool(ATTR(.rcache = cache, .flags = STRICT));
	char *memory = take(pool, 3 * MIB);
	struct hugepin_region *region;

	OK(hugepin_rcache_get(cache, memory + 4 * KIB, 8 * KIB,
			      _i ? HUGEPIN_ACCESS_REMOTE_WRITE : 0, &region));
	ck_assert_uint_eq(fake.pin_calls, _i ? 2 : 1);
	hugepin_rcache_put(cache, region);
	end_pool(pool);
	OK(hugepin_rcache_destroy(cache));
}

TEST(a_fork_with_no_spare_page_raises_no_signal)
{
	struct hugepin_mpool *pool = new_pool(ATTR(.flags = STRICT));
	void *memory = take_and_touch(pool, HUGE);
	pid_t child;

	use_up_pages(0);
	child = fork();
	if (!child)
		_exit(is_mapped(memory));
	memset(memory, 3, HUGE);
	ck_assert_int_eq(wait_for(child), 0);
	end_pool(pool);
}
