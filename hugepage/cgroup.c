/* The cgroup limits on the process's hugepages, in version 1 or 2, ancestors included. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hugepage/system.h"

/* No limit reads as "max", or as LONG_MAX rounded down to a page of some size. */
#define SMALLEST_UNLIMITED (UINT64_C(1) << 62)

static bool lists_hugetlb(char *controllers)
{
	const char *name;

	while ((name = strsep(&controllers, ","))) {
		if (strcmp(name, "hugetlb") == 0)
			return true;
	}
	return false;
}

/* The path from a line such as "7:hugetlb:/job", for the caller to free; or NULL. */
static char *read_v1_path(const struct hugepin_system *system)
{
	char *line = NULL, *found = NULL;
	struct hp_path path;
	size_t capacity = 0;
	FILE *file = fopen(hp_path(&path, system, "/proc/self", "cgroup"), "re");

	if (!file)
		return NULL;
	while (!found && getline(&line, &capacity, file) >= 0) {
		char *rest = line;

		strsep(&rest, ":");
		if (lists_hugetlb(strsep(&rest, ":")) && rest)
			found = strndup(rest, strcspn(rest, "\r\n"));
	}
	free(line);
	fclose(file);
	return found;
}

/*
 * A container without a cgroup namespace sees its whole path in /proc, but has only its
 * own subtree mounted. So drop leading names until the rest is there.
 */
static char *locate(const struct hugepin_system *system, const char *mount,
		    const char *path)
{
	char *directory;

	while (*path && !hp_exists(system, mount, path))
		path = strchrnul(path + 1, '/');
	if (asprintf(&directory, "%s%s", mount, strcmp(path, "/") ? path : "") < 0)
		return NULL;
	return directory;
}

static int add_file(const struct hugepin_system *system, struct hp_cgroup_files *list,
		    const char *directory, const char *stem,
		    enum hugepin_cgroup_kind kind)
{
	bool v1 = system->info.cgroup_version == 1;
	struct hp_cgroup_file file = { .kind = kind }, *files;

	snprintf(file.limit, sizeof(file.limit), "%s.%s", stem,
		 v1 ? "limit_in_bytes" : "max");
	snprintf(file.usage, sizeof(file.usage), "%s.%s", stem,
		 v1 ? "usage_in_bytes" : "current");
	if (!hp_exists(system, directory, file.limit))
		return 0;

	files = hp_grow(list->files, list->count, sizeof(*files));
	if (!files)
		return -ENOMEM;
	list->files = files;
	file.directory = strdup(directory);
	files[list->count++] = file;
	return file.directory ? 0 : -ENOMEM;
}

static int add_files(struct hugepin_system *system, size_t size_index,
		     const char *directory)
{
	struct hp_cgroup_files *list = &system->limits[size_index];
	uint64_t size = system->page_sizes[size_index];
	int unit = size >> 30 ? 3 : size >> 20 ? 2 : 1;
	char stem[32], reservation[40];
	int err;

	snprintf(stem, sizeof(stem), "hugetlb.%" PRIu64 "%cB", size >> 10 * unit,
		 " KMG"[unit]);
	snprintf(reservation, sizeof(reservation), "%s.rsvd", stem);
	err = add_file(system, list, directory, stem, HUGEPIN_CGROUP_FAULT);
	if (!err)
		err = add_file(system, list, directory, reservation,
			       HUGEPIN_CGROUP_RESERVATION);
	if (!err && system->info.cgroup_version == 2 &&
	    system->table.memory_counts_hugetlb)
		err = add_file(system, list, directory, "memory", HUGEPIN_CGROUP_MEMORY);
	return err;
}

static int add_ancestors(struct hugepin_system *system, const char *mount)
{
	char *directory = strdup(system->cgroup), *slash;
	int err = 0;

	if (!directory)
		return -ENOMEM;
	do {
		for (size_t i = 0; !err && i < system->info.page_size_count; i++)
			err = add_files(system, i, directory);
		slash = strrchr(directory + strlen(mount), '/');
		if (slash)
			*slash = '\0';
	} while (slash && !err);
	free(directory);
	return err;
}

int hp_cgroup_discover(struct hugepin_system *system)
{
	char *path = read_v1_path(system);
	int version = path ? 1 : 2;
	const char *mount = path ? system->table.cgroup_v1 : system->table.cgroup_v2;

	if (!path)
		path = hp_read_line(system, "/proc/self", "cgroup", "0::");
	/* A path that begins with "/.." is outside the namespace, and cannot be seen. */
	if (!path || !mount || path[0] != '/' || strcmp(path, "/..") == 0 ||
	    strncmp(path, "/../", 4) == 0) {
		free(path);
		return 0;
	}
	system->cgroup = locate(system, mount, path);
	free(path);
	if (!system->cgroup)
		return -ENOMEM;
	system->info.cgroup = system->cgroup;
	system->info.cgroup_version = version;
	return add_ancestors(system, mount);
}

void hp_cgroup_free(struct hugepin_system *system)
{
	for (size_t size = 0; size < system->info.page_size_count; size++) {
		for (size_t i = 0; i < system->limits[size].count; i++)
			free(system->limits[size].files[i].directory);
		free(system->limits[size].files);
	}
	free(system->cgroup);
}

/* The kernel drops the page cache to make room, so it does not count as used. */
static void discount_page_cache(const struct hugepin_system *system,
				struct hugepin_cgroup_limit *limit)
{
	static const char *const keys[] = { "active_file ", "inactive_file " };
	uint64_t bytes;

	for (size_t i = 0; i < HP_COUNT(keys); i++) {
		if (!hp_read_number(system, limit->directory, "memory.stat", keys[i],
				    &bytes))
			limit->usage = hp_left(limit->usage, bytes);
	}
}

static int read_bytes(const struct hugepin_system *system, const char *directory,
		      const char *name, uint64_t *bytes)
{
	int err = hp_read_number(system, directory, name, "", bytes);

	if (err)
		return hp_fail(err, "no size in %s/%s: %s", directory, name,
			       strerrordesc_np(-err));
	return 0;
}

int hugepin_system_get_cgroup_limit(const struct hugepin_system *system,
				    uint64_t page_size, size_t index,
				    struct hugepin_cgroup_limit *limit)
{
	int size_index = hp_page_size_index(system, page_size);
	const struct hp_cgroup_file *file;
	struct hugepin_cgroup_limit ours;
	int err;

	if (size_index < 0)
		return size_index;
	/* The end of the list is no fault, and is not logged as one. */
	if (index >= system->limits[size_index].count)
		return -ENOENT;

	file = &system->limits[size_index].files[index];
	ours = (struct hugepin_cgroup_limit){ .directory = file->directory,
					      .file = file->limit,
					      .kind = file->kind };
	err = read_bytes(system, file->directory, file->limit, &ours.limit);
	if (!err)
		err = read_bytes(system, file->directory, file->usage, &ours.usage);
	if (err)
		return err;
	if (ours.limit >= SMALLEST_UNLIMITED)
		ours.limit = HUGEPIN_UNLIMITED;
	if (ours.kind == HUGEPIN_CGROUP_MEMORY)
		discount_page_cache(system, &ours);
	return hp_struct_export("hugepin_cgroup_limit", &ours, sizeof(ours), limit);
}
