/*
 * A baseline holds the samples of a run by name, for a later run to compare with. It is a
 * JSON document: save it with report_write_json() and free it with json_decref().
 */
#pragma once

#include <jansson.h>

#include "tools/stats/stats.h"

/* NULL when out of memory. */
json_t *baseline_new(void);

/* Replaces what @name had. Returns 0, or -EINVAL if it cannot be stored. */
int baseline_add(json_t *baseline, const char *name, const double *samples, size_t count);

/* Returns 0, the -errno of opening @path, or -EBADMSG if it holds no baseline. */
int baseline_load(const char *path, json_t **baseline);

/* Words an error of baseline_load(). */
const char *baseline_strerror(int err);

/* stats_compare() with the saved samples, or -ENOENT if @baseline is NULL or has none. */
int baseline_compare(const json_t *baseline, const char *name, const double *samples,
		     size_t count, struct stats_change *change);
