/*
 * The pieces of work. Each takes one sample in a worker of its own, and leaves what it
 * has made for the end of that process. rows.c says what each one measures.
 */
#pragma once

#include "bench/bench.h"

/* work-hits.c: count buffers of up to size bytes */
double work_hit(const struct job *job);
double work_hit_handle(const struct job *job);
double work_hit_private(const struct job *job);
double work_hit_pinned(const struct job *job);
double work_get_many(const struct job *job);
double work_put_elsewhere(const struct job *job);

enum { BATCH_BUFFERS = 16 }; /* in each call of work_get_many() */

/* work-misses.c */
double work_miss(const struct job *job);
double work_miss_searched(const struct job *job);
double work_remap(const struct job *job);
double work_remap_malloc(const struct job *job);
double work_mappings(const struct job *job);
double work_mappings_no_query(const struct job *job);
double work_window(const struct job *job);
double work_half_window(const struct job *job);

/* work-bystanders.c */
double work_munmap_apart(const struct job *job);
double work_munmap_beside(const struct job *job);
double work_free(const struct job *job);
double work_fork(const struct job *job);

/* work-pool.c */
double work_alloc(const struct job *job);
double work_first_use(const struct job *job);
double work_realloc(const struct job *job);

/* work-upkeep.c */
double work_create(const struct job *job);
double work_destroy(const struct job *job);
double work_flush(const struct job *job);
double work_invalidate_all(const struct job *job);
double work_invalidate_one(const struct job *job);

/* work-memory.c */
double work_bookkeeping(const struct job *job);
double work_churn(const struct job *job);

/* work-command.c */
double work_command(const struct job *job);
double work_mount_table(const struct job *job);
double work_script(const struct job *job);
