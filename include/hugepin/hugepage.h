/* Hugepage discovery. Include <hugepin.h>. */
#ifndef HUGEPIN_HUGEPAGE_H
#define HUGEPIN_HUGEPAGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hugepin_system;

#define HUGEPIN_UNLIMITED UINT64_MAX

enum { HUGEPIN_ALL_NODES = -1 };

/**
 * hugepin_system_attr:
 * @size: sizeof(struct hugepin_system_attr)
 * @sysroot: a directory that holds another machine's saved proc/ and sys/, or NULL for
 *           this machine. Saved mounts are judged by the mount table alone.
 *
 * Since: 0.1
 */
struct hugepin_system_attr {
	size_t size;
	const char *sysroot;
};

/**
 * hugepin_system_open:
 * @attr: the settings, or NULL for this machine
 * @system: receives the view
 *
 * Finds what seldom changes: hugetlbfs mounts, page sizes, NUMA nodes, and the process's
 * cgroup and cpuset. The calls that take @system read their counters afresh, with a few
 * system calls and no lock. A machine without hugepages, or without /proc and /sys, is no
 * error: its lists are empty.
 *
 * Returns: 0, -EINVAL, -ENOMEM, -EBADMSG for a saved mount table that is not in the
 * kernel's form, or the error from reading the sysroot or the mount table.
 * Since: 0.1
 */
int hugepin_system_open(const struct hugepin_system_attr *attr,
			struct hugepin_system **system);

/**
 * hugepin_system_close:
 * @system: the view to free, or NULL
 *
 * Also frees every string and array that came from @system.
 *
 * Since: 0.1
 */
void hugepin_system_close(struct hugepin_system *system);

/* When the kernel uses transparent hugepages for anonymous memory. */
enum hugepin_thp {
	HUGEPIN_THP_UNSUPPORTED,
	HUGEPIN_THP_NEVER, /* turned off, for the machine or for this process */
	HUGEPIN_THP_MADVISE,
	HUGEPIN_THP_ALWAYS,
};

/**
 * hugepin_system_info:
 * @size: sizeof(struct hugepin_system_info), set by the caller
 * @default_page_size: the kernel's default hugepage size, or 0
 * @page_sizes: the hugepage sizes that the kernel offers, smallest first
 * @page_size_count: how many there are
 * @nodes: the NUMA nodes that can have hugepages, in order; none without NUMA
 * @node_count: how many there are
 * @confined_node: the first node that the process's cpuset and memory policy both allow,
 *                 or HUGEPIN_ALL_NODES if they allow every one
 * @mount_count: how many hugetlbfs mounts are listed, usable or not
 * @cgroup: the directory of the process's hugetlb cgroup, or NULL
 * @cgroup_version: 1 or 2, or 0 without @cgroup
 * @thp: the transparent hugepage mode
 * @thp_size: the size of a transparent hugepage, or 0
 * @max_locked: the process's RLIMIT_MEMLOCK, or HUGEPIN_UNLIMITED
 * @max_locked_hard: how far the process may raise that by itself
 * @locked_known: 0 if /proc does not show those two; they are then HUGEPIN_UNLIMITED
 * @may_exceed_locked: not 0 if CAP_IPC_LOCK frees the process from @max_locked
 *
 * Since: 0.1
 */
struct hugepin_system_info {
	size_t size;
	uint64_t default_page_size;
	const uint64_t *page_sizes;
	size_t page_size_count;
	const int *nodes;
	size_t node_count;
	int confined_node;
	size_t mount_count;
	const char *cgroup;
	int cgroup_version;
	enum hugepin_thp thp;
	uint64_t thp_size;
	uint64_t max_locked, max_locked_hard;
	int locked_known, may_exceed_locked;
};

/**
 * hugepin_system_get_info:
 * @system: the view
 * @info: receives what hugepin_system_open() found; set its size first
 *
 * Makes no system call.
 *
 * Returns: 0, or -EINVAL.
 * Since: 0.1
 */
int hugepin_system_get_info(const struct hugepin_system *system,
			    struct hugepin_system_info *info);

/* Where a mount's page size came from. */
enum hugepin_source {
	HUGEPIN_SOURCE_NONE, /* it is unknown */
	HUGEPIN_SOURCE_STATFS,
	HUGEPIN_SOURCE_OPTION, /* pagesize= */
	HUGEPIN_SOURCE_DEFAULT, /* the kernel's default hugepage size */
};

enum hugepin_mount_state {
	HUGEPIN_MOUNT_USABLE,
	HUGEPIN_MOUNT_HIDDEN, /* another mount covers it */
	HUGEPIN_MOUNT_REMOTE, /* it lies behind a network or FUSE mount, which may hang */
	HUGEPIN_MOUNT_MISSING, /* its directory is gone or cannot be reached */
	HUGEPIN_MOUNT_READ_ONLY,
	HUGEPIN_MOUNT_DENIED, /* this user may not create files in it */
	HUGEPIN_MOUNT_NO_PAGE_SIZE,
	HUGEPIN_MOUNT_FULL, /* its size= or nr_inodes= is used up, for now */
};

/**
 * hugepin_mount:
 * @size: sizeof(struct hugepin_mount), set by the caller
 * @path: where it is mounted; any bytes but NUL
 * @page_size: its page size, or 0 if that is unknown
 * @source: where @page_size came from
 * @state: whether this process can create files in it
 * @reason: @state in words, or "" if it is usable
 * @quota: its size= in bytes, or HUGEPIN_UNLIMITED
 * @quota_free: what is left of @quota, which may be more than the kernel has. All of
 *              @quota unless @source is HUGEPIN_SOURCE_STATFS.
 * @min_size: the bytes that its min_size= sets aside for it, or 0
 *
 * Since: 0.1
 */
struct hugepin_mount {
	size_t size;
	const char *path;
	uint64_t page_size;
	enum hugepin_source source;
	enum hugepin_mount_state state;
	const char *reason;
	uint64_t quota, quota_free, min_size;
};

/**
 * hugepin_system_get_mount:
 * @system: the view
 * @index: which mount, from 0, in the mount table's order
 * @mount: receives its present state; set its size first
 *
 * Makes three system calls at most, and none on a network file system.
 *
 * Returns: 0, -EINVAL, or -ENOENT beyond the last mount.
 * Since: 0.1
 */
int hugepin_system_get_mount(const struct hugepin_system *system, size_t index,
			     struct hugepin_mount *mount);

/**
 * hugepin_pages:
 * @size: sizeof(struct hugepin_pages), set by the caller
 * @total: pages in the kernel's pool, surplus ones included
 * @free: pages that nobody has touched, reserved ones included
 * @reserved: pages promised to existing mappings; the whole machine's, even for a node
 * @surplus: pages that the kernel made on demand
 * @overcommit: the most surplus pages; the whole machine's, even for a node
 * @available: free pages that are not reserved
 * @allowed: those of @available that the process's cpuset and memory policy let it have
 * @on_demand: further pages that the kernel will try to make, but does not promise
 *
 * Since: 0.1
 */
struct hugepin_pages {
	size_t size;
	uint64_t total, free, reserved, surplus, overcommit;
	uint64_t available, allowed, on_demand;
};

/**
 * hugepin_system_get_pages:
 * @system: the view
 * @page_size: one of the kernel's hugepage sizes
 * @node: a NUMA node, or HUGEPIN_ALL_NODES. Without NUMA, node 0 is the machine.
 * @pages: receives the present counts; set its size first
 *
 * Returns: 0, -EINVAL, -ENOENT if there is no such size or node, or the error from
 * reading a counter.
 * Since: 0.1
 */
int hugepin_system_get_pages(const struct hugepin_system *system, uint64_t page_size,
			     int node, struct hugepin_pages *pages);

/**
 * hugepin_system_node_allowed:
 * @system: the view
 * @node: a NUMA node
 *
 * Returns: 1 if the process's cpuset lets it use the memory of @node, and 0 otherwise.
 * Since: 0.1
 */
int hugepin_system_node_allowed(const struct hugepin_system *system, int node);

enum hugepin_cgroup_kind {
	HUGEPIN_CGROUP_FAULT, /* on pages touched: going beyond it is a SIGBUS */
	HUGEPIN_CGROUP_RESERVATION, /* on pages mapped: mmap() fails */
	HUGEPIN_CGROUP_MEMORY, /* memory.max, where memory_hugetlb_accounting is on */
};

/**
 * hugepin_cgroup_limit:
 * @size: sizeof(struct hugepin_cgroup_limit), set by the caller
 * @directory: the cgroup that has the limit: the process's own, or an ancestor
 * @file: the name of the file there that sets it
 * @kind: what it counts
 * @limit: the limit in bytes, or HUGEPIN_UNLIMITED
 * @usage: the bytes that count against it now
 *
 * Since: 0.1
 */
struct hugepin_cgroup_limit {
	size_t size;
	const char *directory, *file;
	enum hugepin_cgroup_kind kind;
	uint64_t limit, usage;
};

/**
 * hugepin_system_get_cgroup_limit:
 * @system: the view
 * @page_size: one of the kernel's hugepage sizes
 * @index: which of the limits on that size, from 0, the process's own cgroup first
 * @limit: receives its present state; set its size first
 *
 * Every limit applies. A cgroup namespace hides the ancestors outside it.
 *
 * Returns: 0, -EINVAL, -ENOENT beyond the last limit, or the error from reading it.
 * Since: 0.1
 */
int hugepin_system_get_cgroup_limit(const struct hugepin_system *system,
				    uint64_t page_size, size_t index,
				    struct hugepin_cgroup_limit *limit);

/**
 * hugepin_system_get_room:
 * @system: the view
 * @page_size: one of the kernel's hugepage sizes
 * @node: a NUMA node, or HUGEPIN_ALL_NODES
 * @bytes: receives a multiple of @page_size
 *
 * Says how much this process can hope to get now: the allowed and on-demand pages, within
 * every cgroup limit. Mounts and locked memory are left out. Another process may take the
 * pages first.
 *
 * Returns: as hugepin_system_get_pages().
 * Since: 0.1
 */
int hugepin_system_get_room(const struct hugepin_system *system, uint64_t page_size,
			    int node, uint64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
