/* Lists the kinds of pages that a pool may use, best first. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "mpool/pages.h"

const char *hugepin_backing_name(enum hugepin_backing backing)
{
	static const char *const names[] = {
		[HUGEPIN_BACKING_HUGETLBFS] = "hugetlbfs",
		[HUGEPIN_BACKING_HUGETLB] = "hugetlb",
		[HUGEPIN_BACKING_THP] = "transparent hugepages",
		[HUGEPIN_BACKING_BASE] = "base pages",
	};

	return (size_t)backing < HP_COUNT(names) ? names[backing] : "unknown";
}

static void add(struct hp_sources *sources, struct hp_source source)
{
	if (sources->chosen_page_size && source.page_size > sources->chosen_page_size)
		return;
	if (!sources->chosen_page_size)
		source.is_fallback = !hp_is_hugetlb(source.backing);
	else
		source.is_fallback = source.page_size != sources->chosen_page_size ||
				     source.backing == HUGEPIN_BACKING_THP;
	sources->list[sources->count++] = source;
}

static bool get_mount(const struct hp_sources *sources, size_t index,
		      struct hugepin_mount *mount)
{
	mount->size = sizeof(*mount);
	return hugepin_system_get_mount(sources->system, index, mount) == 0;
}

static void add_mount(struct hp_sources *sources, const char *directory, size_t index,
		      size_t page_size)
{
	add(sources, (struct hp_source){ .backing = HUGEPIN_BACKING_HUGETLBFS,
					 .page_size = page_size,
					 .directory = directory,
					 .mount_index = index });
}

/* The directory may lie anywhere on a mount, as a job's own directory does. */
static int add_chosen_mount(struct hp_sources *sources, const char *path, size_t count)
{
	struct stat chosen, status;
	struct hugepin_mount mount;
	int err;

	sources->chosen_directory = realpath(path, NULL);
	if (!sources->chosen_directory || stat(path, &chosen) < 0) {
		err = errno;
		return hp_fail(-err, "mount %s: %s", path, strerrordesc_np(err));
	}
	for (size_t i = 0; i < count && S_ISDIR(chosen.st_mode); i++) {
		if (!get_mount(sources, i, &mount) ||
		    mount.source != HUGEPIN_SOURCE_STATFS ||
		    mount.state == HUGEPIN_MOUNT_HIDDEN ||
		    mount.page_size > PTRDIFF_MAX || stat(mount.path, &status) < 0 ||
		    status.st_dev != chosen.st_dev)
			continue;
		if (sources->chosen_page_size &&
		    sources->chosen_page_size != mount.page_size)
			return hp_fail(-EINVAL,
				       "page_size is %zu, but %s has pages of %" PRIu64,
				       sources->chosen_page_size, path, mount.page_size);
		sources->chosen_page_size = (size_t)mount.page_size;
		add_mount(sources, sources->chosen_directory, i,
			  sources->chosen_page_size);
		return 0;
	}
	return hp_fail(-EINVAL, "mount %s is no directory on hugetlbfs", path);
}

static void add_hugetlb(struct hp_sources *sources, size_t page_size, size_t mount_count)
{
	struct hugepin_mount mount;

	/* A shared pool prefers memfds, which can be sealed. A full mount may empty. */
	for (size_t i = 0; i < mount_count && !sources->shared; i++) {
		if (get_mount(sources, i, &mount) && mount.page_size == page_size &&
		    (mount.state == HUGEPIN_MOUNT_USABLE ||
		     mount.state == HUGEPIN_MOUNT_FULL))
			add_mount(sources, mount.path, i, page_size);
	}
	add(sources, (struct hp_source){ .backing = HUGEPIN_BACKING_HUGETLB,
					 .page_size = page_size });
}

static int list_sources(struct hp_sources *sources, const char *mount)
{
	struct hugepin_system_info info = { .size = sizeof(info) };
	int err = hugepin_system_get_info(sources->system, &info);

	if (err)
		return err;
	sources->max_locked =
		info.may_exceed_locked ? HUGEPIN_UNLIMITED : info.max_locked;
	/* The two are transparent hugepages and base pages. */
	sources->list = calloc(info.mount_count + info.page_size_count + 2,
			       sizeof(*sources->list));
	if (!sources->list)
		return hp_fail(-ENOMEM, "no memory to list the kinds of pages");

	if (mount)
		err = add_chosen_mount(sources, mount, info.mount_count);
	for (size_t i = info.page_size_count; !mount && i-- > 0;) {
		if (info.page_sizes[i] <= PTRDIFF_MAX)
			add_hugetlb(sources, (size_t)info.page_sizes[i],
				    info.mount_count);
	}
	if (info.thp >= HUGEPIN_THP_MADVISE && info.thp_size)
		add(sources, (struct hp_source){ .backing = HUGEPIN_BACKING_THP,
						 .page_size = (size_t)info.thp_size });
	add(sources, (struct hp_source){ .backing = HUGEPIN_BACKING_BASE,
					 .page_size = hp_base_page_size() });
	return err;
}

static int choose_page_size(const struct hugepin_mpool_attr *attr, size_t *page_size)
{
	const char *name = "page_size";
	int err = 0;

	*page_size = attr->page_size;
	if (!attr->page_size && !attr->mount) {
		name = "HUGEPIN_PAGE_SIZE";
		err = hp_env_size(name, page_size);
	}
	if (err || !*page_size)
		return err;
	if (*page_size & (*page_size - 1) || *page_size < hp_base_page_size())
		return hp_fail(-EINVAL,
			       "%s is %zu: it must be a power of two, at least %zu", name,
			       *page_size, hp_base_page_size());
	return 0;
}

int hp_sources_open(struct hp_sources *sources, const struct hugepin_mpool_attr *attr)
{
	int err = choose_page_size(attr, &sources->chosen_page_size);

	sources->shared = attr->flags & HUGEPIN_MPOOL_SHARED;
	if (!err)
		err = hp_placement_init(&sources->placement, attr);
	if (!err)
		err = hugepin_system_open(NULL, &sources->system);
	return err ? err : list_sources(sources, attr->mount);
}

void hp_sources_close(struct hp_sources *sources)
{
	hugepin_system_close(sources->system);
	free(sources->chosen_directory);
	free(sources->list);
}
