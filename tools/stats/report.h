/* Results as JSON and CSV. Functions that return int give 0 or -errno. */
#pragma once

#include <jansson.h>

#include "tools/stats/stats.h"

/* A string from anywhere, safe on a terminal too: see text_printable(). NULL is null. */
json_t *report_text(const char *text);

/* NaN, which stands for a figure that is not available, becomes null. */
json_t *report_number(double value);

/* Adds samples, median, median_low, median_high, mild_outliers and severe_outliers. */
int report_add_summary(json_t *row, const struct stats_summary *summary);

/* Adds baseline_ratio, its _low and _high, and verdict: all null if @change is NULL. */
int report_add_change(json_t *row, const struct stats_change *change);

/* Both write whole or not at all: see file.h. */
int report_write_json(const char *path, const json_t *document);

/*
 * @rows is an array of flat objects. Every key is a column, in order of appearance. Null
 * is written as n/a, and a key that a row lacks as an empty field.
 */
int report_write_csv(const char *path, const json_t *rows);
