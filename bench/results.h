/* Judges a row's samples, and reports them. */
#pragma once

#include <jansson.h>

#include "bench/worker.h"

enum { MAX_ROUNDS = 201, MAX_CONTENDERS = 2 * MAX_SIDE };

/* What one contender did in one row. With a failure in any round it has no figure. */
struct series {
	struct sample last;
	size_t count;
	double values[MAX_ROUNDS];
};

/* The machine, the versions and the settings, with an empty array of "results". */
json_t *results_create(const struct settings *settings);

/* Adds one flat object for each of @row's contenders. */
void results_add(json_t *document, const struct row *row, const struct series *series);

/* The string at @key, or "". */
const char *result_text(const json_t *object, const char *key);

/* The table, in three parts, so that a row can be shown as soon as it is known. */
void table_print_heading(const json_t *document);
void table_print_row(const json_t *document, const struct row *row);
void table_print_totals(const json_t *document);
