/* Reads and changes the guest's hugepage counters and mounts. */
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "tests/mpool/guest.h"

void write_text(const char *directory, const char *file, const char *text)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, file);
	fd = open(path, O_WRONLY | O_CREAT, 0644);
	ck_assert_msg(fd >= 0 && write(fd, text, strlen(text)) > 0, "%s: %s", path,
		      strerror(errno));
	close(fd);
}

static size_t read_counter(const char *directory, const char *counter)
{
	char path[PATH_MAX], line[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/hugepages/hugepages-2048kB/%s", directory,
		 counter);
	file = fopen(path, "r");
	ck_assert_msg(file && fgets(line, sizeof(line), file), "cannot read %s", path);
	fclose(file);
	return strtoul(line, NULL, 10);
}

size_t count_pages(const char *counter)
{
	return read_counter("/sys/kernel/mm", counter);
}

size_t count_pages_on(int node, const char *counter)
{
	char directory[64];

	snprintf(directory, sizeof(directory), "/sys/devices/system/node/node%d", node);
	return read_counter(directory, counter);
}

size_t available_pages(void)
{
	return count_pages("free_hugepages") - count_pages("resv_hugepages");
}

void require_guest(void)
{
	ck_assert_msg(getenv("HUGEPIN_TEST_GUEST"), "run this through tests/guest/run");
}

void isolate_mounts(void)
{
	require_guest();
	SYS(unshare(CLONE_NEWNS));
	SYS(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL));
	SYS(umount2("/dev/hugepages", MNT_DETACH));
	SYS(umount2("/dev/hugepages1G", MNT_DETACH));
	SYS(mount("none", "/mnt", "tmpfs", 0, NULL));
}

void mount_hugetlbfs(const char *path, const char *options)
{
	SYS(mkdir(path, 0755));
	SYS(mount("none", path, "hugetlbfs", 0, options));
}

void check_limit(struct hugepin_mpool_attr *attr, size_t size, const char *words)
{
	size_t available = available_pages();
	const char *notice = latest_notice();
	struct hugepin_mpool *pool = new_pool(attr);
	void *memory = take_and_touch(pool, size);

	ck_assert_int_ge(pool_info(pool, memory).backing, HUGEPIN_BACKING_THP);
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 1);
	assert_says(notice, words);
	ck_assert_uint_eq(available_pages(), available);
	end_pool(pool);

	attr->flags |= HUGEPIN_MPOOL_STRICT;
	pool = new_pool(attr);
	FAILS(hugepin_mpool_alloc(pool, size, 0, &memory), -ENOMEM, words);
	ck_assert_uint_eq(available_pages(), available);
	end_pool(pool);
}
