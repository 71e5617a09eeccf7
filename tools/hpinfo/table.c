/* Chooses a section's columns, and renders its rows with libsmartcols or jansson. */
#include <ctype.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <string.h>

#include "tools/hpinfo/table.h"
#include "tools/stats/text.h"

enum { MAX_CHOSEN = 64 };

#define SEPARATORS ", \t\r\n"

struct table {
	const struct section *section;
	const struct style *style;
	size_t chosen[MAX_CHOSEN], chosen_count;
	json_t *rows; /* or, if NULL: */
	struct libscols_table *text;
	bool sideways; /* a line for each column */
};

static void choose(struct table *table, size_t column)
{
	if (table->chosen_count == MAX_CHOSEN)
		die("--output takes %d columns at most", MAX_CHOSEN);
	table->chosen[table->chosen_count++] = column;
}

/* Returns as section_lacks(). */
static char *choose_named(struct table *table, const char *list)
{
	const struct section *section = table->section;
	char *names = need_memory(strdup(list + (*list == '+'))), *rest, *unknown = NULL;

	for (const char *name = strtok_r(names, SEPARATORS, &rest); name && !unknown;
	     name = strtok_r(NULL, SEPARATORS, &rest)) {
		size_t i = 0;

		while (i < section->column_count &&
		       !text_same_name(section->columns[i].key, name))
			i++;
		if (i < section->column_count)
			choose(table, i);
		else
			unknown = need_memory(strdup(name));
	}
	free(names);
	return unknown;
}

char *section_lacks(const struct section *section, const char *columns)
{
	struct table table = { .section = section };
	char *unknown = choose_named(&table, columns);

	if (!unknown && !table.chosen_count)
		die("--output names no column");
	return unknown;
}

static void choose_columns(struct table *table)
{
	const char *list = table->style->columns;

	for (size_t i = 0; (!list || *list == '+') && i < table->section->column_count;
	     i++) {
		if (table->rows || !table->section->columns[i].on_request)
			choose(table, i);
	}
	if (list)
		free(choose_named(table, list));
}

static char *heading(const struct column *column)
{
	char *text = need_memory(strdup(column->key));

	for (char *letter = text; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return text;
}

void section_print_help(const struct section *section)
{
	printf("\nColumns of --%s:\n", section->key);
	for (size_t i = 0; i < section->column_count; i++) {
		char *name = heading(&section->columns[i]);

		printf(" %17s  %s\n", name, section->columns[i].help);
		free(name);
	}
}

static bool is_text(const struct column *column)
{
	return column->type <= COLUMN_PATH;
}

static void add_hex(json_t *row, const char *key, const char *bytes)
{
	char *hex = need_memory(calloc(strlen(bytes) + 1, 2)),
	     *hex_key = format("%s_hex", key);

	for (size_t i = 0; bytes[i]; i++)
		sprintf(hex + 2 * i, "%02x", (unsigned char)bytes[i]);
	json_object_set_new(row, hex_key, json_text(hex));
	free(hex_key);
	free(hex);
}

static void add_json_cell(json_t *row, const struct column *column,
			  const struct cell *cell)
{
	json_t *value;

	if (!cell->known)
		value = json_null();
	else if (is_text(column))
		value = json_text(cell->text);
	else if (column->type == COLUMN_FLAG)
		value = json_boolean(cell->number);
	else
		value = json_count(cell->number);
	if (json_object_set_new(row, column->key, value))
		need_memory(NULL);
	if (cell->known && column->type == COLUMN_PATH &&
	    strcmp(json_string_value(value), cell->text) != 0)
		add_hex(row, column->key, cell->text);
}

static char *cell_text(const struct style *style, const struct column *column,
		       const struct cell *cell)
{
	if (!cell->known)
		return format("%s", column->type == COLUMN_TEXT ? "" : "-");
	if (is_text(column))
		return format("%s", cell->text);
	if (column->type == COLUMN_FLAG)
		return format("%s", cell->number ? "yes" : "no");
	if (cell->number == HUGEPIN_UNLIMITED)
		return format("unlimited");
	if (column->type == COLUMN_BYTES && !style->bytes)
		return format("%s", human(cell->number).text);
	return format("%" PRIu64, cell->number);
}

void table_add(struct table *table, const struct cell *cells)
{
	struct libscols_line *line = NULL;
	json_t *row = NULL;

	if (table->rows && json_array_append_new(table->rows, row = json_object()))
		need_memory(NULL);
	for (size_t place = 0; place < table->chosen_count; place++) {
		const struct column *column =
			&table->section->columns[table->chosen[place]];
		const struct cell *cell = &cells[table->chosen[place]];

		if (row) {
			add_json_cell(row, column, cell);
			continue;
		}
		if (table->sideways && !cell->known)
			continue;
		if (!line || table->sideways)
			line = need_memory(scols_table_new_line(table->text, NULL));
		if (table->sideways && scols_line_set_data(line, 0, column->help))
			need_memory(NULL);
		/* libsmartcols escapes whatever the locale cannot print. */
		scols_line_refer_data(line, table->sideways ? 1 : place,
				      cell_text(table->style, column, cell));
	}
}

static void add_text_columns(struct table *table)
{
	static const int flags[] = {
		[COLUMN_TEXT] = SCOLS_FL_WRAP,
		[COLUMN_PATH] = SCOLS_FL_WRAP,
		[COLUMN_COUNT] = SCOLS_FL_RIGHT,
		[COLUMN_BYTES] = SCOLS_FL_RIGHT,
		[COLUMN_FLAG] = 0,
	};

	if (table->sideways) {
		need_memory(scols_table_new_column(table->text, "", 0.5, SCOLS_FL_WRAP));
		need_memory(scols_table_new_column(table->text, "", 0.3, SCOLS_FL_WRAP));
		return;
	}
	for (size_t place = 0; place < table->chosen_count; place++) {
		const struct column *column =
			&table->section->columns[table->chosen[place]];
		int flag = flags[column->type];
		char *name = heading(column);

		need_memory(scols_table_new_column(
			table->text, name, flag == SCOLS_FL_WRAP ? 0.2 : 0, flag));
		free(name);
	}
}

static void print_text(struct table *table, const struct machine *machine)
{
	const struct section *section = table->section;
	const struct style *style = table->style;

	table->sideways = !section->if_empty && !style->columns && !style->raw;
	table->text = need_memory(scols_new_table());
	scols_table_enable_raw(table->text, style->raw);
	scols_table_enable_noheadings(table->text, style->no_headings || table->sideways);
	add_text_columns(table);
	section->fill(machine, table);

	if (scols_table_is_empty(table->text)) {
		if (!style->no_headings && !style->raw)
			puts(section->if_empty);
	} else {
		if (style->titles)
			printf("%s:\n", section->title);
		if (scols_print_table(table->text))
			complain("cannot print the table of %s", section->key);
	}
	scols_unref_table(table->text);
}

void section_report(const struct section *section, const struct machine *machine,
		    const struct style *style, json_t *document)
{
	struct table table = { .section = section,
			       .style = style,
			       .rows = document ? need_memory(json_array()) : NULL };

	choose_columns(&table);
	if (!document) {
		print_text(&table, machine);
		return;
	}
	section->fill(machine, &table);
	json_object_set(document, section->key,
			section->if_empty ? table.rows : json_array_get(table.rows, 0));
	json_decref(table.rows);
}
