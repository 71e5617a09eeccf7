/* Every figure is a field of a JSON row, from which tables and files alike are made. */
#pragma once

#include <jansson.h>

/* Takes over @row. If that is NULL, memory ran out, and the job ends. */
void row_append(json_t *rows, json_t *row);

/* A whole number, or null for NaN. */
json_t *row_count(double value);

/* A list of columns ends with a zeroed one. */
struct column {
	const char *title, *key;
	int width; /* negative to align left */
	int decimals; /* of a number that is not an integer */
};

/* Both print only the columns whose key @row has. Null is printed as n/a. */
void table_print_heading(const struct column *columns, const json_t *row);
void table_print_row(const struct column *columns, const json_t *row);

/* A whole table under its @title. */
void table_print(const char *title, const struct column *columns, const json_t *rows);
