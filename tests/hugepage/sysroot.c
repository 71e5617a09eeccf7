/* Builds a made-up /proc and /sys. Each test is a process of its own. */
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/hugepage/sysroot.h"

static char root[PATH_MAX / 2];
static struct hugepin_system *opened;

static int remove_one(const char *path, const struct stat *status, int type,
		      struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

static void clean_up(void)
{
	hugepin_system_close(opened);
	nftw(root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

const char *sysroot_path(void)
{
	if (!*root) {
		const char *parent = getenv("TMPDIR");

		snprintf(root, sizeof(root), "%s/sysroot.XXXXXX",
			 parent ? parent : "/tmp");
		ck_assert_ptr_nonnull(mkdtemp(root));
		atexit(clean_up);
	}
	return root;
}

FILE *sysroot_create(const char *path)
{
	char full[PATH_MAX];
	FILE *file;

	snprintf(full, sizeof(full), "%s%s", sysroot_path(), path);
	for (char *slash = full + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(full, 0700);
		*slash = '/';
	}
	file = fopen(full, "we");
	ck_assert_ptr_nonnull(file);
	return file;
}

void sysroot_write(const char *path, const char *format, ...)
{
	FILE *file = sysroot_create(path);
	va_list arguments;

	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	ck_assert_int_eq(fclose(file), 0);
}

void sysroot_write_in(const char *directory, const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	sysroot_write(path, "%s\n", text);
}

static void write_count(const char *directory, const char *name, uint64_t count)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, count);
	sysroot_write_in(directory, name, text);
}

void sysroot_pool(uint64_t page_size, int node, struct hugepin_pages pages)
{
	char place[48] = "kernel/mm", directory[128];

	if (node != HUGEPIN_ALL_NODES)
		snprintf(place, sizeof(place), "devices/system/node/node%d", node);
	snprintf(directory, sizeof(directory),
		 "/sys/%s/hugepages/hugepages-%" PRIu64 "kB", place, page_size / KIB);
	write_count(directory, "nr_hugepages", pages.total);
	write_count(directory, "free_hugepages", pages.free);
	write_count(directory, "surplus_hugepages", pages.surplus);
	if (node == HUGEPIN_ALL_NODES) {
		write_count(directory, "resv_hugepages", pages.reserved);
		write_count(directory, "nr_overcommit_hugepages", pages.overcommit);
	}
}

struct hugepin_system *sysroot_open(void)
{
	struct hugepin_system_attr attr = { .size = sizeof(attr),
					    .sysroot = sysroot_path() };

	hugepin_system_close(opened);
	opened = NULL;
	ck_assert_msg(hugepin_system_open(&attr, &opened) == 0, "%s",
		      hugepin_last_error());
	return opened;
}

struct hugepin_system_info sysroot_info(void)
{
	struct hugepin_system_info info = { .size = sizeof(info) };

	ck_assert_int_eq(hugepin_system_get_info(sysroot_open(), &info), 0);
	return info;
}

uint64_t sysroot_room(uint64_t page_size, int node)
{
	uint64_t bytes;

	ck_assert_int_eq(hugepin_system_get_room(sysroot_open(), page_size, node, &bytes),
			 0);
	return bytes;
}
