/*
 * Works out, from the mount table alone and in linear time, which hugetlbfs mounts are
 * covered or lie behind a file system that may hang.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "hugepage/system.h"

/* Open addressing, by path: the last entry there, which is the one on top. */
struct index {
	const struct hp_table_entry **slots;
	size_t mask;
};

/* FNV-1a, which gives the hash of every prefix on the way. */
#define HASH_START UINT64_C(0xcbf29ce484222325)

static uint64_t hash_step(uint64_t hash, char byte)
{
	return (hash ^ (unsigned char)byte) * UINT64_C(0x100000001b3);
}

static const struct hp_table_entry **
find_slot(const struct index *index, const char *path, size_t length, uint64_t hash)
{
	for (size_t i = (size_t)(hash ^ hash >> 32);; i++) {
		const struct hp_table_entry **slot = &index->slots[i & index->mask];

		if (!*slot || (strncmp((*slot)->path, path, length) == 0 &&
			       (*slot)->path[length] == '\0'))
			return slot;
	}
}

static int index_paths(struct index *index, const struct hp_table_entry *entries,
		       size_t count)
{
	size_t slot_count = 2;

	while (slot_count < 2 * count)
		slot_count *= 2;
	index->slots = calloc(slot_count, sizeof(struct hp_table_entry *));
	if (!index->slots)
		return -ENOMEM;
	index->mask = slot_count - 1;

	for (size_t i = 0; i < count; i++) {
		const char *path = entries[i].path;
		uint64_t hash = HASH_START;
		size_t length = 0;

		while (path[length])
			hash = hash_step(hash, path[length++]);
		*find_slot(index, path, length, hash) = &entries[i];
	}
	return 0;
}

static enum hp_cover cover_from_above(const struct hp_table_entry *above,
				      const struct hp_table_entry *mount)
{
	if (!above)
		return HP_COVER_NONE;
	if (above < mount)
		return above->filesystem == HP_FS_REMOTE ? HP_COVER_REMOTE :
							   HP_COVER_NONE;
	return above->filesystem == HP_FS_MEMORY ? HP_COVER_PERHAPS : HP_COVER_HIDDEN;
}

/* "/" covers nothing: after an initramfs it is listed late, and we live on it anyway. */
static enum hp_cover find_cover(const struct index *index,
				const struct hp_table_entry *mount)
{
	enum hp_cover worst = HP_COVER_NONE;
	const char *path = mount->path;
	uint64_t hash = HASH_START;
	size_t length;

	for (length = 0; path[length]; length++) {
		if (path[length] == '/' && length > 1) {
			enum hp_cover cover = cover_from_above(
				*find_slot(index, path, length, hash), mount);

			worst = MAX(worst, cover);
		}
		hash = hash_step(hash, path[length]);
	}
	return *find_slot(index, path, length, hash) == mount ? worst : HP_COVER_HIDDEN;
}

int hp_find_covers(const struct hp_table_entry *entries, size_t count,
		   struct hp_mount *mounts)
{
	struct index index;
	int err = index_paths(&index, entries, count);

	for (size_t i = 0; !err && i < count; i++) {
		if (entries[i].filesystem == HP_FS_HUGETLB)
			mounts++->cover = find_cover(&index, &entries[i]);
	}
	free(index.slots);
	return err;
}
