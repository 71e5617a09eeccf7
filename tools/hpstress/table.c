/*
 * Prints rows as they are measured, so columns have fixed widths. Lines that are not data
 * begin with '#', as in the Pallas benchmarks.
 */
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "tools/hpstress/job.h"
#include "tools/hpstress/table.h"

void row_append(json_t *rows, json_t *row)
{
	if (json_array_append_new(rows, row))
		job_abort("cannot record a figure", ENOMEM);
}

json_t *row_count(double value)
{
	return isfinite(value) ? json_integer((json_int_t)value) : json_null();
}

static void print_value(const struct column *column, const json_t *value)
{
	if (json_is_number(value))
		printf("%*.*f", column->width, json_is_real(value) ? column->decimals : 0,
		       json_number_value(value));
	else
		printf("%*s", column->width,
		       json_is_string(value) ? json_string_value(value) : "n/a");
}

static void print_line(const struct column *columns, const json_t *row, bool heading)
{
	for (const struct column *column = columns; column->key; column++) {
		const json_t *value = json_object_get(row, column->key);

		if (!value)
			continue;
		if (column != columns)
			putchar(' ');
		if (heading)
			printf("%*s", column->width, column->title);
		else
			print_value(column, value);
	}
	putchar('\n');
	(void)fflush(stdout);
}

void table_print_heading(const struct column *columns, const json_t *row)
{
	print_line(columns, row, true);
}

void table_print_row(const struct column *columns, const json_t *row)
{
	print_line(columns, row, false);
}

void table_print(const char *title, const struct column *columns, const json_t *rows)
{
	printf("\n# %s\n", title);
	table_print_heading(columns, json_array_get(rows, 0));
	for (size_t i = 0; i < json_array_size(rows); i++)
		table_print_row(columns, json_array_get(rows, i));
}
