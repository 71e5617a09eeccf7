/* Where a pool's memory comes from: which pages, on which node, and mapping them. */
#pragma once

#include <limits.h>

#include <hugepin.h>

#include "common/common.h"

enum { HP_REASON_SIZE = 200 };

/* A chunk is no larger than this unless one block, or one page, is. */
#define HP_CHUNK_SIZE ((size_t)32 << 20)

struct hp_placement {
	bool wanted;
	int node; /* HUGEPIN_ALL_NODES to interleave */
	int error; /* why no page can be placed, or 0 */
	/* The kernel ignores a mask's last bit, hence the spare word. */
	unsigned long mask[HP_MAX_NODES / LONG_WIDTH + 1];
};

/* One rung of the ladder that a pool climbs down. */
struct hp_source {
	enum hugepin_backing backing;
	size_t page_size;
	const char *directory; /* for HUGEPIN_BACKING_HUGETLBFS */
	size_t mount_index;
	bool is_fallback;
};

/* Constant once opened. */
struct hp_sources {
	struct hugepin_system *system;
	struct hp_source *list; /* best first */
	size_t count;
	size_t chosen_page_size; /* or 0 */
	char *chosen_directory;
	uint64_t max_locked;
	bool shared;
	struct hp_placement placement;
};

struct hp_mapping {
	char *base;
	size_t length, page_size;
	enum hugepin_backing backing;
	int fd; /* -1 unless shared */
};

static inline bool hp_is_hugetlb(enum hugepin_backing backing)
{
	return backing <= HUGEPIN_BACKING_HUGETLB;
}

/* sources.c */

int hp_sources_open(struct hp_sources *sources, const struct hugepin_mpool_attr *attr);
void hp_sources_close(struct hp_sources *sources);

/* blame.c */

/* Names the limit that made hp_map() fail with @err. */
void hp_sources_explain(const struct hp_sources *sources, const struct hp_source *source,
			size_t length, int err, char reason[HP_REASON_SIZE]);

/* map.c: these set no error message, except the public calls. */

size_t hp_base_page_size(void);

/*
 * Maps @length bytes, which are whole pages of @source, places them and faults them in.
 * @placed receives 0, or why they are not where they were wanted.
 */
int hp_map(const struct hp_sources *sources, const struct hp_source *source,
	   size_t length, size_t alignment, struct hp_mapping *mapping, int *placed);
void hp_unmap(const struct hp_mapping *mapping);
int hp_hide_from_children(const struct hp_mapping *mapping);

/* numa.c */

int hp_placement_init(struct hp_placement *placement,
		      const struct hugepin_mpool_attr *attr);

/* Call these before and after the pages are faulted in. */
int hp_placement_apply(const struct hp_placement *placement,
		       const struct hp_mapping *mapping);
int hp_placement_verify(const struct hp_placement *placement,
			const struct hp_mapping *mapping);

/* The node of the page at @address, or -1. */
int hp_node_of(const void *address);
