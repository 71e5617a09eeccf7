/* The hugepage pool. Include <hugepin.h>. */
#ifndef HUGEPIN_MPOOL_H
#define HUGEPIN_MPOOL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct hugepin_mpool;
struct hugepin_rcache;

enum { HUGEPIN_MPOOL_STRICT = 1 }; /* fail rather than fall back to smaller pages */

struct hugepin_mpool_attr {
	size_t size;
	struct hugepin_rcache *rcache; /* NULL: hugepages without pinning */
	unsigned access, flags;
	size_t page_size; /* 0: the best that is available */
};

int hugepin_mpool_create(const struct hugepin_mpool_attr *attr,
			 struct hugepin_mpool **pool);
int hugepin_mpool_alloc(struct hugepin_mpool *pool, size_t size, size_t alignment,
			void **memory);
void hugepin_mpool_free(struct hugepin_mpool *pool, void *memory);
int hugepin_mpool_destroy(struct hugepin_mpool *pool);

#ifdef __cplusplus
}
#endif

#endif
