/* A section of the report is described once, and comes out as a table or as JSON. */
#pragma once

#include <stdio.h>

#include "tools/hpinfo/hpinfo.h"

enum column_type {
	COLUMN_WORD,
	COLUMN_TEXT, /* may be long, and wraps */
	COLUMN_PATH, /* the same, and JSON keeps its bytes if they are not UTF-8 */
	COLUMN_COUNT,
	COLUMN_BYTES,
	COLUMN_FLAG,
};

struct column {
	const char *key; /* in JSON; in upper case it is the heading */
	enum column_type type;
	const char *help;
	bool on_request; /* a table has it only after -o */
};

/* A zeroed cell is unknown. */
struct cell {
	bool known;
	const char *text;
	uint64_t number;
};

static inline struct cell text_cell(const char *text)
{
	return (struct cell){ .known = text != NULL, .text = text };
}

static inline struct cell number_if(bool known, uint64_t number)
{
	return (struct cell){ .known = known, .number = number };
}

static inline struct cell number_cell(uint64_t number)
{
	return number_if(true, number);
}

struct table;

struct section {
	const char *key, *title;
	const char *if_empty; /* NULL for a section that is always one row */
	const struct column *columns;
	size_t column_count;
	void (*fill)(const struct machine *machine, struct table *table);
};

enum { MOUNTS, POOLS, CGROUPS, DEVICES, PROCESS, ROOM, SECTION_COUNT };

extern const struct section sections[SECTION_COUNT];

struct style {
	const char *columns; /* -o, or NULL */
	bool bytes, no_headings, raw, titles;
};

/* The first name in @columns that @section lacks, for the caller to free; or NULL. */
char *section_lacks(const struct section *section, const char *columns);

void section_print_help(const struct section *section);

/* Adds the section to @document, or prints it if that is NULL. */
void section_report(const struct section *section, const struct machine *machine,
		    const struct style *style, json_t *document);

/* @cells has one for each of the section's columns. */
void table_add(struct table *table, const struct cell *cells);
