/* Backends: what pins memory for a cache. Include <hugepin.h>. */
#ifndef HUGEPIN_BACKEND_H
#define HUGEPIN_BACKEND_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_pd;
struct io_uring;

/* Local read is always granted. Remote write and remote atomic bring local write. */
enum {
	HUGEPIN_ACCESS_LOCAL_WRITE = 1,
	HUGEPIN_ACCESS_REMOTE_WRITE = 2,
	HUGEPIN_ACCESS_REMOTE_READ = 4,
	HUGEPIN_ACCESS_REMOTE_ATOMIC = 8,
};

enum {
	/* Pins hide no page from a child (no MADV_DONTFORK): idle ones outlive fork(). */
	HUGEPIN_BACKEND_FORK_SAFE = 1,
};

/**
 * hugepin_backend:
 * @size: sizeof(struct hugepin_backend)
 * @context: passed to the callbacks
 * @pin: pins whole pages and returns 0 or -errno. After -ENOMEM, -EAGAIN or -ENOSPC the
 *       cache evicts and calls again.
 * @unpin: undoes one @pin
 * @max_length: the largest range that @pin takes, or 0 for any
 * @release: frees @context in hugepin_backend_release(), or NULL
 * @flags: HUGEPIN_BACKEND_* bits
 *
 * The callbacks run under no lock of the library's, on several threads at once, and
 * @unpin also on a thread of the library's own. They may allocate, free and invalidate.
 *
 * Since: 0.1
 */
struct hugepin_backend {
	size_t size;
	void *context;
	int (*pin)(void *context, void *address, size_t length, unsigned access,
		   void **handle);
	void (*unpin)(void *context, void *handle);
	size_t max_length;
	void (*release)(void *context);
	unsigned long flags;
};

/**
 * hugepin_backend_verbs:
 * @pd: the protection domain to register in; it must outlive the backend's caches
 * @backend: receives the backend, which needs no release
 *
 * A region's handle is its struct ibv_mr *, which has the lkey and the rkey.
 *
 * After ibv_fork_init(), libibverbs refuses part of a hugetlb page. The cache then tries
 * the whole page, with the rights that were asked for the part, but that too can fail
 * with -EINVAL: set RDMAV_HUGEPAGES_SAFE in the environment. Pool memory is not affected.
 *
 * Returns: 0, -EINVAL, or the error from querying the device.
 * Since: 0.1
 */
int hugepin_backend_verbs(struct ibv_pd *pd, struct hugepin_backend *backend);

/**
 * hugepin_backend_uring:
 * @ring: a ring that has no buffer table, or NULL to pin through a private ring
 * @slots: how many fixed buffers to provide, or 0 for the kernel's most
 * @backend: receives the backend; pass it to hugepin_backend_release() in the end
 *
 * @ring must outlive the backend, and must not have IORING_SETUP_SINGLE_ISSUER. A region
 * takes one slot and is at most 1 GiB. Read-only memory cannot be pinned. In a forked
 * child, pins fail with -ECHILD.
 *
 * Before Linux 6.4 the kernel frees an unpinned buffer a second late, so a pin that meets
 * RLIMIT_MEMLOCK just after an unpin waits for up to two seconds.
 *
 * Returns: 0, -EINVAL, -ENOMEM, -EPERM where io_uring is denied, -EBUSY if @ring has a
 * buffer table, or -ENOTSUP in a build without io_uring.
 * Since: 0.1
 */
int hugepin_backend_uring(struct io_uring *ring, unsigned slots,
			  struct hugepin_backend *backend);

/**
 * hugepin_uring_index:
 * @handle: the handle of a region that an io_uring backend pinned
 *
 * Returns: the buf_index for io_uring_prep_read_fixed() and its kin.
 * Since: 0.1
 */
int hugepin_uring_index(const void *handle);

/**
 * hugepin_backend_release:
 * @backend: a backend whose caches are all destroyed, or NULL
 *
 * Frees what the backend holds. In a forked child it leaves the parent's pins alone.
 *
 * Since: 0.1
 */
void hugepin_backend_release(struct hugepin_backend *backend);

#ifdef __cplusplus
}
#endif

#endif
