/*
 * Reads a mount table, and works out from the table alone which hugetlbfs mounts are
 * covered or lie behind a file system that may hang. Nothing here touches a mount.
 */
#include <errno.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hugepage/system.h"

enum { FIRST_LINE_SIZE = 16 << 10, LARGEST_LINE_SIZE = 64 << 20 };

enum filesystem { FS_HUGETLB, FS_MEMORY, FS_LOCAL, FS_REMOTE };

/* Any line of the table. */
struct entry {
	char *path;
	enum filesystem filesystem;
};

struct reader {
	struct hp_mount_table *table;
	struct entry *entries;
	size_t count;
	/* Open addressing, by path: the last entry there, which is the one on top. */
	struct entry **slots;
	size_t slot_mask;
};

static enum filesystem classify(const char *type)
{
	/* Prefixes, so that nfs4, fuse.sshfs and smb3 are among them. */
	static const char *const remote[] = { "nfs",   "fuse",	 "cifs",  "smb",
					      "9p",    "lustre", "gpfs",  "beegfs",
					      "ceph",  "afs",	 "panfs", "pvfs",
					      "weka",  "gfs2",	 "ocfs2", "virtiofs",
					      "autofs" };

	if (strcmp(type, "hugetlbfs") == 0)
		return FS_HUGETLB;
	if (strcmp(type, "tmpfs") == 0 || strcmp(type, "devtmpfs") == 0)
		return FS_MEMORY;
	for (size_t i = 0; i < HP_COUNT(remote); i++) {
		if (strncmp(type, remote[i], strlen(remote[i])) == 0)
			return FS_REMOTE;
	}
	return FS_LOCAL;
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
	mounts[table->count++] = mount;
	return 0;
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
	struct entry *entries, *entry;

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
	*entry = (struct entry){ strdup(line.mnt_dir), classify(line.mnt_type) };
	if (!entry->path)
		return -ENOMEM;

	if (entry->filesystem == FS_HUGETLB)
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

/* FNV-1a, which gives the hash of every prefix on the way. */
#define HASH_START UINT64_C(0xcbf29ce484222325)

static uint64_t hash_step(uint64_t hash, char byte)
{
	return (hash ^ (unsigned char)byte) * UINT64_C(0x100000001b3);
}

static struct entry **find_slot(const struct reader *reader, const char *path,
				size_t length, uint64_t hash)
{
	for (size_t i = (size_t)(hash ^ hash >> 32);; i++) {
		struct entry **slot = &reader->slots[i & reader->slot_mask];

		if (!*slot || (strncmp((*slot)->path, path, length) == 0 &&
			       (*slot)->path[length] == '\0'))
			return slot;
	}
}

static int index_paths(struct reader *reader)
{
	size_t slot_count = 2;

	while (slot_count < 2 * reader->count)
		slot_count *= 2;
	reader->slots = calloc(slot_count, sizeof(struct entry *));
	if (!reader->slots)
		return -ENOMEM;
	reader->slot_mask = slot_count - 1;

	for (size_t i = 0; i < reader->count; i++) {
		const char *path = reader->entries[i].path;
		uint64_t hash = HASH_START;
		size_t length = 0;

		while (path[length])
			hash = hash_step(hash, path[length++]);
		*find_slot(reader, path, length, hash) = &reader->entries[i];
	}
	return 0;
}

static enum hp_cover cover_from_above(const struct entry *above,
				      const struct entry *mount)
{
	if (!above)
		return HP_COVER_NONE;
	if (above < mount)
		return above->filesystem == FS_REMOTE ? HP_COVER_REMOTE : HP_COVER_NONE;
	return above->filesystem == FS_MEMORY ? HP_COVER_PERHAPS : HP_COVER_HIDDEN;
}

/* "/" covers nothing: after an initramfs it is listed late, and we live on it anyway. */
static enum hp_cover find_cover(const struct reader *reader, const struct entry *mount)
{
	enum hp_cover worst = HP_COVER_NONE;
	const char *path = mount->path;
	uint64_t hash = HASH_START;
	size_t length;

	for (length = 0; path[length]; length++) {
		if (path[length] == '/' && length > 1) {
			enum hp_cover cover = cover_from_above(
				*find_slot(reader, path, length, hash), mount);

			worst = MAX(worst, cover);
		}
		hash = hash_step(hash, path[length]);
	}
	return *find_slot(reader, path, length, hash) == mount ? worst : HP_COVER_HIDDEN;
}

static int finish_mounts(struct reader *reader)
{
	struct hp_mount *mount = reader->table->mounts;
	int err = index_paths(reader);

	for (size_t i = 0; !err && i < reader->count; i++) {
		if (reader->entries[i].filesystem != FS_HUGETLB)
			continue;
		mount->cover = find_cover(reader, &reader->entries[i]);
		mount->path = strdup(reader->entries[i].path);
		if (!mount++->path)
			err = -ENOMEM;
	}
	return err;
}

static int read_table(const char *path, int line_size, struct hp_mount_table *table)
{
	struct reader reader = { .table = table };
	int err = read_lines(&reader, path, line_size);

	if (!err && table->count)
		err = finish_mounts(&reader);
	for (size_t i = 0; i < reader.count; i++)
		free(reader.entries[i].path);
	free(reader.entries);
	free(reader.slots);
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
