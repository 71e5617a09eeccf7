/*
 * Fuzzes the mount table reader twice over: with the input as a table, and with the input
 * as a recipe for a table whose right reading is known.
 */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "hugepage/system.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_LINES = 24, RECIPE_BYTES = 4 };

enum type { HUGETLBFS, TMPFS, EXT4, NFS };

struct line {
	char path[16];
	enum type type;
	bool read_only;
	uint64_t page_size, quota;
};

static FILE *begin_table(void)
{
	FILE *file = fdopen(memfd_create("mounts", MFD_CLOEXEC), "w");

	assert(file);
	return file;
}

static void read_table(FILE *file, struct hp_mount_table *table)
{
	char path[64];
	int err = fflush(file);

	assert(!err);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	err = hp_mount_table_read(path, table);
	assert(!err);
	fclose(file);
}

static size_t count_word(const uint8_t *data, size_t size, const char *word)
{
	size_t count = 0, length = strlen(word);

	for (size_t i = 0; i + length <= size; i++)
		count += memcmp(data + i, word, length) == 0;
	return count;
}

static void read_as_table(const uint8_t *data, size_t size)
{
	struct hp_mount_table table = { 0 };
	FILE *file = begin_table();

	fwrite(data, 1, size, file);
	read_table(file, &table);
	assert(table.count <= count_word(data, size, "hugetlbfs"));
	for (size_t i = 0; i < table.count; i++) {
		const struct hp_mount *mount = &table.mounts[i];

		assert(mount->path[0] == '/');
		assert(!mount->page_size ||
		       (mount->has_page_size && mount->page_size >= 4096 &&
			__builtin_popcountll(mount->page_size) == 1));
	}
	assert(!table.cgroup_v1 || table.cgroup_v1[0] == '/');
	assert(!table.cgroup_v2 || table.cgroup_v2[0] == '/');
	hp_mount_table_free(&table);
}

/* Few names, so that paths often meet, and one of them is a prefix of another. */
static void choose_path(unsigned choice, char *path)
{
	static const char *const names[] = { "/a", "/ab", "/\\ \n", "/\t\xff" };

	for (unsigned depth = 1 + (choice >> 6) % 3; depth; depth--, choice >>= 2)
		path = stpcpy(path, names[choice & 3]);
}

static void write_line(FILE *file, const uint8_t *recipe, struct line *line)
{
	static const char *const types[] = { "hugetlbfs", "tmpfs", "ext4", "nfs4" };
	unsigned flags = recipe[1];

	*line = (struct line){ .type = flags & 4 ? HUGETLBFS : flags & 3,
			       .read_only = flags & 8,
			       .quota = HUGEPIN_UNLIMITED };
	choose_path(recipe[0], line->path);

	fputs(flags & 16 ? " " : "hugetlbfs ", file);
	for (const char *byte = line->path; *byte; byte++)
		fprintf(file, strchr(" \t\n\\", *byte) ? "\\%03o" : "%c",
			(unsigned char)*byte);
	fprintf(file, " %s %s", types[line->type],
		line->read_only ? "ro" : "rw,rootcontext=x");
	/* Lengths on both sides of the reader's first buffer. */
	if (recipe[2] == UINT8_MAX)
		fprintf(file, ",pad=%0*d", (16 << 10) - recipe[3], 0);
	if (flags & 32) {
		line->quota = (uint64_t)recipe[3] << 30;
		fprintf(file, ",min_size=4096,size=%uG", recipe[3]);
	}
	if (flags & 64) {
		line->page_size = UINT64_C(4096) << recipe[2] % 24;
		fprintf(file, ",pagesize=%uK", 4U << recipe[2] % 24);
	}
	fputs(flags & 128 ? " 0 0\r\n\n" : " 0 0\n", file);
}

static bool is_on_top(const struct line *lines, size_t count, size_t index)
{
	for (size_t i = index + 1; i < count; i++) {
		if (strcmp(lines[i].path, lines[index].path) == 0)
			return false;
	}
	return true;
}

/* Compares every pair of lines, which the reader must not. */
static enum hp_cover expect_cover(const struct line *lines, size_t count, size_t index)
{
	const char *path = lines[index].path;
	enum hp_cover cover = HP_COVER_NONE;

	if (!is_on_top(lines, count, index))
		return HP_COVER_HIDDEN;
	for (size_t i = 0; i < count; i++) {
		size_t length = strlen(lines[i].path);

		if (strncmp(lines[i].path, path, length) != 0 || path[length] != '/' ||
		    !is_on_top(lines, count, i))
			continue;
		if (i > index && lines[i].type != TMPFS)
			return HP_COVER_HIDDEN;
		if (lines[i].type == NFS)
			cover = HP_COVER_REMOTE;
		else if (i > index && cover == HP_COVER_NONE)
			cover = HP_COVER_PERHAPS;
	}
	return cover;
}

static void read_as_recipe(const uint8_t *data, size_t size)
{
	size_t count = MIN(size / RECIPE_BYTES, MAX_LINES), found = 0;
	struct hp_mount_table table = { 0 };
	struct line lines[MAX_LINES];
	FILE *file = begin_table();

	for (size_t i = 0; i < count; i++)
		write_line(file, data + i * RECIPE_BYTES, &lines[i]);
	read_table(file, &table);

	for (size_t i = 0; i < count; i++) {
		const struct hp_mount *mount;

		if (lines[i].type != HUGETLBFS)
			continue;
		assert(found < table.count);
		mount = &table.mounts[found++];
		assert(strcmp(mount->path, lines[i].path) == 0);
		assert(mount->read_only == lines[i].read_only);
		assert(mount->page_size == lines[i].page_size);
		assert(mount->quota == lines[i].quota);
		assert(mount->cover == expect_cover(lines, count, i));
	}
	assert(found == table.count);
	hp_mount_table_free(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as_table(data, size);
	read_as_recipe(data, size);
	return 0;
}
