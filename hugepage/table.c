/* Reads a mount table. Nothing here touches a mount. */
#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hugepage/system.h"

enum { FIRST_LINE_SIZE = 16 << 10, LARGEST_LINE_SIZE = 64 << 20 };

struct reader {
	struct hp_mount_table *table;
	struct hp_table_entry *entries;
	size_t count;
};

static enum hp_filesystem classify(const char *type)
{
	/* Prefixes, so that nfs4, fuse.sshfs and smb3 are among them. */
	static const char *const remote[] = { "nfs",   "fuse",	 "cifs",  "smb",
					      "9p",    "lustre", "gpfs",  "beegfs",
					      "ceph",  "afs",	 "panfs", "pvfs",
					      "weka",  "gfs2",	 "ocfs2", "virtiofs",
					      "autofs" };

	if (strcmp(type, "hugetlbfs") == 0)
		return HP_FS_HUGETLB;
	if (strcmp(type, "tmpfs") == 0 || strcmp(type, "devtmpfs") == 0)
		return HP_FS_MEMORY;
	for (size_t i = 0; i < HP_COUNT(remote); i++) {
		if (strncmp(type, remote[i], strlen(remote[i])) == 0)
			return HP_FS_REMOTE;
	}
	return HP_FS_LOCAL;
}

/* Leaves @bytes alone if the option is missing or bad, and says whether it is there. */
static bool read_size_option(const struct mntent *line, const char *name, uint64_t *bytes)
{
	char *value = hasmntopt(line, name);
	char *end, ending;

	if (!value)
		return false;
	value += strlen(name);
	value += *value == '=';
	end = strchrnul(value, ',');
	ending = *end;
	*end = '\0';
	if (hugepin_parse_size(value, bytes))
		hp_notice("mount option %s: %s", name, hugepin_last_error());
	*end = ending;
	return true;
}

static int add_hugetlbfs(struct hp_mount_table *table, const struct mntent *line)
{
	struct hp_mount *mounts = hp_grow(table->mounts, table->count, sizeof(*mounts));
	struct hp_mount mount = { .quota = HUGEPIN_UNLIMITED };

	if (!mounts)
		return -ENOMEM;
	table->mounts = mounts;
	mount.read_only = hasmntopt(line, MNTOPT_RO) != NULL;
	mount.has_page_size = read_size_option(line, "pagesize", &mount.page_size);
	if (!hp_is_page_size(mount.page_size))
		mount.page_size = 0;
	read_size_option(line, "size", &mount.quota);
	read_size_option(line, "min_size", &mount.min_size);
	mount.path = strdup(line->mnt_dir);
	mounts[table->count++] = mount;
	return mount.path ? 0 : -ENOMEM;
}

/* Of several mounts of one hierarchy, the customary one is the likeliest to be whole. */
static int choose_cgroup(char **chosen, const char *path)
{
	static const char customary[] = "/sys/fs/cgroup";

	if (*chosen && strncmp(path, customary, strlen(customary)) != 0)
		return 0;
	free(*chosen);
	*chosen = strdup(path);
	return *chosen ? 0 : -ENOMEM;
}

static int add_line(struct reader *reader, struct mntent line)
{
	struct hp_mount_table *table = reader->table;
	struct hp_table_entry *entries, *entry;

	table->is_recognized |= line.mnt_dir[0] == '/';
	/* If a mount's source is empty, the other fields come one place early. */
	if (line.mnt_dir[0] != '/')
		line = (struct mntent){ .mnt_dir = line.mnt_fsname,
					.mnt_type = line.mnt_dir,
					.mnt_opts = line.mnt_type };
	if (line.mnt_dir[0] != '/')
		return 0;

	entries = hp_grow(reader->entries, reader->count, sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	reader->entries = entries;
	entry = &entries[reader->count++];
	*entry = (struct hp_table_entry){ strdup(line.mnt_dir), classify(line.mnt_type) };
	if (!entry->path)
		return -ENOMEM;

	if (entry->filesystem == HP_FS_HUGETLB)
		return add_hugetlbfs(table, &line);
	if (strcmp(line.mnt_type, "cgroup") == 0 && hasmntopt(&line, "hugetlb"))
		return choose_cgroup(&table->cgroup_v1, line.mnt_dir);
	if (strcmp(line.mnt_type, "cgroup2") == 0) {
		if (hasmntopt(&line, "memory_hugetlb_accounting"))
			table->memory_counts_hugetlb = true;
		return choose_cgroup(&table->cgroup_v2, line.mnt_dir);
	}
	return 0;
}

/* -EOVERFLOW if a line does not fit in @size bytes. */
static int read_lines(struct reader *reader, const char *path, int size)
{
	FILE *file = setmntent(path, "r");
	struct mntent line;
	char *buffer;
	int err = 0;

	if (!file)
		return -errno;
	buffer = malloc((size_t)size);
	if (!buffer) {
		endmntent(file);
		return -ENOMEM;
	}

	/* getmntent_r() cuts a long line silently, but then fills the last byte. */
	buffer[size - 1] = '\n';
	while (!err && getmntent_r(file, &line, buffer, size))
		err = buffer[size - 1] ? add_line(reader, line) : -EOVERFLOW;
	if (!err && ferror(file))
		err = -errno;

	free(buffer);
	endmntent(file);
	return err;
}

static int read_table(const char *path, int line_size, struct hp_mount_table *table)
{
	struct reader reader = { .table = table };
	int err = read_lines(&reader, path, line_size);

	if (!err && table->count)
		err = hp_find_covers(reader.entries, reader.count, table->mounts);
	for (size_t i = 0; i < reader.count; i++)
		free(reader.entries[i].path);
	free(reader.entries);
	return err;
}

int hp_mount_table_read(const char *path, struct hp_mount_table *table)
{
	int err = -EOVERFLOW;

	/* Four passes at most, and one for any table without a giant overlay line. */
	for (int size = FIRST_LINE_SIZE; err == -EOVERFLOW && size <= LARGEST_LINE_SIZE;
	     size *= 16) {
		hp_mount_table_free(table);
		err = read_table(path, size, table);
	}
	return err;
}

void hp_mount_table_free(struct hp_mount_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(table->mounts[i].path);
	free(table->mounts);
	free(table->cgroup_v1);
	free(table->cgroup_v2);
	memset(table, 0, sizeof(*table));
}
