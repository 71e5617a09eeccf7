/* Opens and closes a view of a machine, and adds up what it leaves for this process. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "hugepage/system.h"

static int check_sysroot(const struct hugepin_system *system)
{
	struct hp_path path;

	if (access(hp_path(&path, system, "", "proc/"), X_OK) == 0 ||
	    access(hp_path(&path, system, "", "sys/"), X_OK) == 0)
		return 0;
	return hp_fail(errno == EACCES ? -EACCES : -ENOENT,
		       "the sysroot has no readable proc/ or sys/: %s", system->root);
}

/* getmntent_r() passes over what it cannot read, which would look like no mounts. */
static int check_saved_table(const struct hugepin_system *system, const char *name)
{
	char *first_line = hp_read_line(system, "/proc", name, "");
	const char *fault = NULL;

	if (first_line && strchr(first_line, '\r'))
		fault = "ends its lines with CR alone: convert them to LF";
	else if (first_line && *first_line && !system->table.is_recognized)
		fault = "is no plain-text copy of /proc/mounts";
	free(first_line);
	return fault ? hp_fail(-EBADMSG, "the saved proc/%s %s", name, fault) : 0;
}

static int read_mount_table(struct hugepin_system *system)
{
	/* A saved copy often has only the second. */
	static const char *const names[] = { "self/mounts", "mounts" };
	struct hp_path path;

	for (size_t i = 0; i < HP_COUNT(names); i++) {
		int err = hp_mount_table_read(hp_path(&path, system, "/proc", names[i]),
					      &system->table);

		if (err == -ENOENT)
			continue;
		if (err)
			return hp_fail(err, "cannot read the mount table /proc/%s: %s",
				       names[i], strerrordesc_np(-err));
		system->info.mount_count = system->table.count;
		return *system->root ? check_saved_table(system, names[i]) : 0;
	}
	return 0;
}

static int discover(struct hugepin_system *system)
{
	int err = *system->root ? check_sysroot(system) : 0;

	if (!err)
		err = read_mount_table(system);
	if (err)
		return err;
	hp_pages_discover(system);
	hp_process_discover(system);
	if (hp_cgroup_discover(system))
		return hp_fail(-ENOMEM, "no memory for the list of cgroup limits");
	return 0;
}

int hugepin_system_open(const struct hugepin_system_attr *attr,
			struct hugepin_system **system)
{
	struct hugepin_system_attr settings;
	struct hugepin_system *opened;
	int err;

	if (!system)
		return hp_fail(-EINVAL, "the place for the system is NULL");
	err = hp_struct_import("hugepin_system_attr", attr,
			       HP_OFFSET_AFTER(struct hugepin_system_attr, sysroot),
			       &settings, sizeof(settings));
	if (err)
		return err;
	if (settings.sysroot && !*settings.sysroot)
		return hp_fail(-EINVAL, "the sysroot is empty");

	opened = calloc(1, sizeof(*opened));
	if (opened)
		opened->root = strdup(settings.sysroot ? settings.sysroot : "");
	if (!opened || !opened->root)
		err = hp_fail(-ENOMEM, "no memory for a view of the system");
	else
		err = discover(opened);
	if (err) {
		hugepin_system_close(opened);
		return err;
	}
	*system = opened;
	return 0;
}

void hugepin_system_close(struct hugepin_system *system)
{
	if (!system)
		return;
	hp_cgroup_free(system);
	hp_mount_table_free(&system->table);
	free(system->root);
	free(system);
}

int hugepin_system_get_info(const struct hugepin_system *system,
			    struct hugepin_system_info *info)
{
	if (!system)
		return hp_fail(-EINVAL, "the system is NULL");
	return hp_struct_export("hugepin_system_info", &system->info,
				sizeof(system->info), info);
}

int hugepin_system_get_room(const struct hugepin_system *system, uint64_t page_size,
			    int node, uint64_t *bytes)
{
	struct hugepin_cgroup_limit limit = { .size = sizeof(limit) };
	struct hugepin_pages pages = { .size = sizeof(pages) };
	uint64_t room;
	int err;

	if (!bytes)
		return hp_fail(-EINVAL, "the place for the room is NULL");
	err = hugepin_system_get_pages(system, page_size, node, &pages);
	if (err)
		return err;
	if (__builtin_add_overflow(pages.allowed, pages.on_demand, &room) ||
	    __builtin_mul_overflow(room, page_size, &room))
		room = UINT64_MAX;

	for (size_t i = 0;; i++) {
		err = hugepin_system_get_cgroup_limit(system, page_size, i, &limit);
		if (err == -ENOENT)
			break;
		if (err)
			return err;
		room = MIN(room, hp_left(limit.limit, limit.usage));
	}
	*bytes = room - room % page_size;
	return 0;
}
