/* Judges one hugetlbfs mount: its page size, its quota, and whether we can use it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "hugepage/system.h"

static const char *const reasons[] = {
	[HUGEPIN_MOUNT_USABLE] = "",
	[HUGEPIN_MOUNT_HIDDEN] = "hidden under another mount",
	[HUGEPIN_MOUNT_REMOTE] = "behind a network or FUSE mount",
	[HUGEPIN_MOUNT_MISSING] = "its directory is gone",
	[HUGEPIN_MOUNT_READ_ONLY] = "read-only",
	[HUGEPIN_MOUNT_DENIED] = "not writable by this user",
	[HUGEPIN_MOUNT_NO_PAGE_SIZE] = "no valid page size",
	[HUGEPIN_MOUNT_FULL] = "its size= or nr_inodes= is used up",
};

static void describe_from_table(const struct hugepin_system *system,
				const struct hp_mount *listed,
				struct hugepin_mount *mount)
{
	*mount = (struct hugepin_mount){
		.path = listed->path,
		.page_size = listed->has_page_size ? listed->page_size :
						     system->info.default_page_size,
		.quota = listed->quota,
		.quota_free = listed->quota,
		.min_size = listed->min_size,
	};
	if (mount->page_size)
		mount->source = listed->has_page_size ? HUGEPIN_SOURCE_OPTION :
							HUGEPIN_SOURCE_DEFAULT;
}

static void describe_from_statfs(const struct statfs *status, struct hugepin_mount *mount)
{
	mount->page_size = (unsigned long)status->f_bsize;
	mount->source = HUGEPIN_SOURCE_STATFS;
	/* Without size=, the count is 0 or -1. With size=0, the table has told us. */
	if (status->f_blocks != 0 && status->f_blocks != (fsblkcnt_t)-1) {
		mount->quota = status->f_blocks * mount->page_size;
		mount->quota_free = status->f_bfree * mount->page_size;
	}
}

static enum hugepin_mount_state try_access(const char *path)
{
	struct stat status;

	/* A bind mount outlives its directory, and the mount table does not say so. */
	if (stat(path, &status) == 0 && status.st_nlink == 0)
		return HUGEPIN_MOUNT_MISSING;
	if (faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0)
		return HUGEPIN_MOUNT_USABLE;
	if (errno == EROFS)
		return HUGEPIN_MOUNT_READ_ONLY;
	if (errno == EACCES || errno == EPERM)
		return HUGEPIN_MOUNT_DENIED;
	return HUGEPIN_MOUNT_MISSING;
}

static enum hugepin_mount_state examine(const struct hp_mount *listed,
					struct hugepin_mount *mount)
{
	bool doubtful = listed->cover == HP_COVER_PERHAPS;
	enum hugepin_mount_state state;
	struct statfs status;

	if (statfs(listed->path, &status) < 0)
		return doubtful ? HUGEPIN_MOUNT_HIDDEN : try_access(listed->path);
	/* f_type is signed, and the magic number has its top bit set. */
	if ((uint32_t)status.f_type != HUGETLBFS_MAGIC)
		return HUGEPIN_MOUNT_HIDDEN;

	describe_from_statfs(&status, mount);
	state = try_access(listed->path);
	if (state == HUGEPIN_MOUNT_USABLE && status.f_files != 0 && status.f_ffree == 0)
		return HUGEPIN_MOUNT_FULL;
	return state;
}

static enum hugepin_mount_state judge(const struct hugepin_system *system,
				      const struct hp_mount *listed,
				      struct hugepin_mount *mount)
{
	enum hugepin_mount_state state = HUGEPIN_MOUNT_USABLE;
	bool saved = *system->root;

	if (listed->cover == HP_COVER_HIDDEN ||
	    (saved && listed->cover == HP_COVER_PERHAPS))
		return HUGEPIN_MOUNT_HIDDEN;
	if (listed->cover == HP_COVER_REMOTE)
		return HUGEPIN_MOUNT_REMOTE;
	if (!saved)
		state = examine(listed, mount);
	if (listed->read_only &&
	    (state == HUGEPIN_MOUNT_USABLE || state == HUGEPIN_MOUNT_DENIED))
		return HUGEPIN_MOUNT_READ_ONLY;
	if (state != HUGEPIN_MOUNT_USABLE)
		return state;
	if (!mount->page_size)
		return HUGEPIN_MOUNT_NO_PAGE_SIZE;
	return mount->quota_free < mount->page_size ? HUGEPIN_MOUNT_FULL : state;
}

int hugepin_system_get_mount(const struct hugepin_system *system, size_t index,
			     struct hugepin_mount *mount)
{
	struct hugepin_mount ours;

	if (!system)
		return hp_fail(-EINVAL, "the system is NULL");
	/* The end of the list is no fault, and is not logged as one. */
	if (index >= system->table.count)
		return -ENOENT;

	describe_from_table(system, &system->table.mounts[index], &ours);
	ours.state = judge(system, &system->table.mounts[index], &ours);
	ours.reason = reasons[ours.state];
	return hp_struct_export("hugepin_mount", &ours, sizeof(ours), mount);
}
