/*
 * The inside of a hugepin_system. hugepin_system_open() fills it in and nothing writes to
 * it afterwards, so the other calls need no lock. Other folders use only public calls.
 */
#pragma once

#include <limits.h>

#include <hugepin.h>

#include "common/common.h"

#define HP_SYS_POOLS "/sys/kernel/mm/hugepages"
#define HP_SYS_NODES "/sys/devices/system/node"

/* One for each power of two. */
enum { HP_MAX_PAGE_SIZES = 64 };

struct hp_node_set {
	bool has[HP_MAX_NODES];
};

/* What the mount table says about the way to a mount, from harmless to worst. */
enum hp_cover {
	HP_COVER_NONE,
	HP_COVER_PERHAPS, /* under a later tmpfs, but it may have been moved there */
	HP_COVER_REMOTE,
	HP_COVER_HIDDEN,
};

enum hp_filesystem { HP_FS_HUGETLB, HP_FS_MEMORY, HP_FS_LOCAL, HP_FS_REMOTE };

/* Any line of the mount table. */
struct hp_table_entry {
	char *path;
	enum hp_filesystem filesystem;
};

/* A hugetlbfs line of the mount table. */
struct hp_mount {
	char *path;
	enum hp_cover cover;
	bool read_only, has_page_size;
	uint64_t page_size; /* 0 if the option is missing or bad */
	uint64_t quota, min_size;
};

struct hp_mount_table {
	struct hp_mount *mounts;
	size_t count;
	char *cgroup_v1, *cgroup_v2; /* where the hugetlb controller may be mounted */
	bool memory_counts_hugetlb;
	bool is_recognized; /* some line has a source, and then a path */
};

/* A file that can limit the process's hugepages. */
struct hp_cgroup_file {
	char *directory;
	char limit[64], usage[64];
	enum hugepin_cgroup_kind kind;
};

struct hp_cgroup_files {
	struct hp_cgroup_file *files;
	size_t count;
};

struct hugepin_system {
	char *root; /* "" for this machine */
	struct hugepin_system_info info;
	struct hp_mount_table table;

	uint64_t page_sizes[HP_MAX_PAGE_SIZES];
	bool only_meminfo; /* without /sys, only the default size can be counted */
	int nodes[HP_MAX_NODES];
	struct hp_node_set cpuset;
	struct hp_node_set reservable; /* in the cpuset and in the memory policy */

	char *cgroup;
	struct hp_cgroup_files limits[HP_MAX_PAGE_SIZES]; /* as @page_sizes */
};

static inline uint64_t hp_left(uint64_t total, uint64_t used)
{
	return total > used ? total - used : 0;
}

static inline bool hp_is_page_size(uint64_t bytes)
{
	return bytes >= 4096 && (bytes & (bytes - 1)) == 0;
}

/* file.c. A file is @directory/@name under the system's root. */

struct hp_path {
	char text[PATH_MAX];
};

/* "", which names no file, if it is too long. */
const char *hp_path(struct hp_path *path, const struct hugepin_system *system,
		    const char *directory, const char *name);

bool hp_exists(const struct hugepin_system *system, const char *directory,
	       const char *name);

/*
 * The rest of the first line that begins with @key, trimmed, for the caller to free; or
 * NULL with errno set. An empty @key gives the first line.
 */
char *hp_read_line(const struct hugepin_system *system, const char *directory,
		   const char *name, const char *key);

/* That line as a number; "max" is HUGEPIN_UNLIMITED. -ENODATA if it is missing. */
int hp_read_number(const struct hugepin_system *system, const char *directory,
		   const char *name, const char *key, uint64_t *value);

/* Makes room for one more item in an array that only this call grows. NULL on failure. */
void *hp_grow(void *array, size_t count, size_t item_size);

/* table.c. @table starts zeroed. On failure it still needs hp_mount_table_free(). */
int hp_mount_table_read(const char *path, struct hp_mount_table *table);
void hp_mount_table_free(struct hp_mount_table *table);

/* cover.c. @mounts has one for each hugetlbfs entry, in order. */
int hp_find_covers(const struct hp_table_entry *entries, size_t count,
		   struct hp_mount *mounts);

/* pages.c */
void hp_pages_discover(struct hugepin_system *system);
/* The place of @page_size in the system's list, or -errno. */
int hp_page_size_index(const struct hugepin_system *system, uint64_t page_size);

/* process.c; after hp_pages_discover(). */
void hp_process_discover(struct hugepin_system *system);

/* cgroup.c; after the mount table and the page sizes. */
int hp_cgroup_discover(struct hugepin_system *system);
void hp_cgroup_free(struct hugepin_system *system);
