/* Creating and destroying a pool, and asking it about an address. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/process.h"
#include "mpool/pool.h"

enum {
	KNOWN_FLAGS = HUGEPIN_MPOOL_STRICT | HUGEPIN_MPOOL_SHARED,
	KNOWN_ACCESS = HUGEPIN_ACCESS_LOCAL_WRITE | HUGEPIN_ACCESS_REMOTE_WRITE |
		       HUGEPIN_ACCESS_REMOTE_READ | HUGEPIN_ACCESS_REMOTE_ATOMIC,
};

int hp_pool_validate_access(unsigned access)
{
	if (access & ~(unsigned)KNOWN_ACCESS)
		return hp_fail(-EINVAL, "access %#x has unknown bits", access);
	return 0;
}

static int import_attr(const struct hugepin_mpool_attr *theirs,
		       struct hugepin_mpool_attr *attr)
{
	int err = hp_struct_import("hugepin_mpool_attr", theirs,
				   HP_OFFSET_AFTER(struct hugepin_mpool_attr, page_size),
				   attr, sizeof(*attr));

	if (err)
		return err;
	if (attr->flags & ~(unsigned)KNOWN_FLAGS)
		return hp_fail(-EINVAL, "flags %#x has unknown bits", attr->flags);
	if (attr->max_bytes && attr->reserve_bytes > attr->max_bytes)
		return hp_fail(-EINVAL, "reserve_bytes is more than max_bytes");
	if (attr->reserve_bytes > PTRDIFF_MAX)
		return hp_fail(-ENOMEM, "reserve_bytes does not fit the address space");
	return hp_pool_validate_access(attr->access);
}

static struct hugepin_mpool *new_pool(const struct hugepin_mpool_attr *attr)
{
	struct hugepin_mpool *pool = aligned_alloc(HP_LINE_PAIR, sizeof(*pool));
	void *_Atomic process = NULL;

	if (!pool || !hp_process_state(&process, sizeof(*pool->process))) {
		free(pool);
		return NULL;
	}
	memset(pool, 0, sizeof(*pool));
	pool->process = process;
	pool->process->is_owner = true;
	pool->attr = *attr;
	pool->attr.mount = pool->attr.device = NULL;
	pool->is_poisoned = hp_poison_start(pool);
	hp_classes_init(pool);
	pthread_mutex_init(&pool->stop_lock, NULL);
	pool->resize_lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	return pool;
}

static void free_pool(struct hugepin_mpool *pool)
{
	hp_poison_end(pool);
	/* A backend's unpin may free a block, and must not start to shrink the pool. */
	hp_resize_lock(pool);
	hp_pool_release_all(pool);
	hp_pinners_free(pool);
	hp_resize_unlock(pool);
	hp_threads_free(pool);
	hp_sources_close(&pool->sources);
	munmap(pool->process, sizeof(*pool->process));
	free(pool->chunks);
	free(pool);
}

static int start(struct hugepin_mpool *pool, const struct hugepin_mpool_attr *attr)
{
	int cancel = hp_forbid_cancel();
	int err = hp_sources_open(&pool->sources, attr);

	hp_reset_idle_limit(pool);
	if (!err)
		err = hp_threads_init(pool);
	if (!err && attr->rcache)
		err = hp_pinner_add(pool, attr->rcache, attr->access);
	if (!err && attr->reserve_bytes)
		err = hp_pool_reserve(pool, attr->reserve_bytes);
	hp_allow_cancel(cancel);
	return err;
}

int hugepin_mpool_create(const struct hugepin_mpool_attr *attr,
			 struct hugepin_mpool **pool)
{
	struct hugepin_mpool_attr settings;
	struct hugepin_mpool *created;
	int err;

	if (!pool)
		return hp_fail(-EINVAL, "pool is NULL");
	err = import_attr(attr, &settings);
	if (err)
		return err;
	created = new_pool(&settings);
	if (!created)
		return hp_fail(-ENOMEM, "no memory for a pool");
	err = start(created, &settings);
	if (err)
		free_pool(created);
	else
		*pool = created;
	return err;
}

int hugepin_mpool_destroy(struct hugepin_mpool *pool)
{
	/* A child's copy of the records may have been taken in the middle of a change. */
	if (!pool || !pool->process->is_owner)
		return 0;
	if (hp_pool_is_held(pool, NULL))
		return hp_fail(-EBUSY, "a region on the pool's memory is still held");
	free_pool(pool);
	return 0;
}

/* Copies the mapping that holds @address. It lasts while the caller has a block in it. */
static bool find_mapping(struct hugepin_mpool *pool, const void *address,
			 struct hp_mapping *mapping)
{
	struct hp_thread *thread = hp_enter(pool);
	const struct hp_chunk *chunk = hp_chunks_find(pool, address);

	if (chunk)
		*mapping = chunk->mapping;
	hp_leave(pool, thread);
	return chunk;
}

static int require_mapping(struct hugepin_mpool *pool, const void *address,
			   struct hp_mapping *mapping)
{
	int err = hp_pool_validate(pool);

	if (!err && !find_mapping(pool, address, mapping))
		return hp_fail(-ENOENT, "%p is not in this pool", address);
	return err;
}

int hugepin_mpool_contains(struct hugepin_mpool *pool, const void *address)
{
	struct hp_mapping mapping;

	return hp_pool_validate(pool) == 0 && find_mapping(pool, address, &mapping);
}

int hugepin_mpool_query(struct hugepin_mpool *pool, const void *address,
			struct hugepin_mpool_info *info)
{
	struct hugepin_mpool_info found = { 0 };
	struct hp_mapping mapping;
	int err = require_mapping(pool, address, &mapping);

	if (err)
		return err;
	found.chunk = (struct iovec){ mapping.base, mapping.length };
	found.page_size = mapping.page_size;
	found.backing = mapping.backing;
	found.node = hp_node_of(address);
	return hp_struct_export("hugepin_mpool_info", &found, sizeof(found), info);
}

int hugepin_mpool_export(struct hugepin_mpool *pool, const void *address, int *fd,
			 size_t *offset)
{
	struct hp_mapping mapping;
	int copy, err = require_mapping(pool, address, &mapping);

	if (err)
		return err;
	if (!fd || !offset)
		return hp_fail(-EINVAL, "fd or offset is NULL");
	if (mapping.fd < 0)
		return hp_fail(-EINVAL, "the pool was made without HUGEPIN_MPOOL_SHARED");
	copy = fcntl(mapping.fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return hp_fail(-EMFILE, "no descriptor is left for the chunk");
	*fd = copy;
	*offset = (size_t)((const char *)address - mapping.base);
	return 0;
}
