/* Builds result rows, and renders them as JSON and CSV. */
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/stats/file.h"
#include "tools/stats/report.h"
#include "tools/stats/text.h"

enum { SIGNIFICANT_DIGITS = 9 };

json_t *report_text(const char *text)
{
	char *printable;
	json_t *string;

	if (!text)
		return json_null();
	printable = text_printable(text);
	string = json_string(printable);
	free(printable);
	return string;
}

json_t *report_number(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static int add_fields(json_t *row, json_t *fields)
{
	return json_object_update_new(row, fields) ? -ENOMEM : 0;
}

int report_add_summary(json_t *row, const struct stats_summary *summary)
{
	size_t mild = summary->outliers.low_mild + summary->outliers.high_mild;
	size_t severe = stats_outlier_count(summary) - mild;

	return add_fields(row,
			  json_pack("{sI so so so sI sI}", //
				    "samples", (json_int_t)summary->count, //
				    "median", report_number(summary->median.value),
				    "median_low", report_number(summary->median.low),
				    "median_high", report_number(summary->median.high),
				    "mild_outliers", (json_int_t)mild, //
				    "severe_outliers", (json_int_t)severe));
}

int report_add_change(json_t *row, const struct stats_change *change)
{
	struct stats_estimate ratio = { NAN, NAN, NAN };
	const char *verdict = NULL;

	if (change) {
		ratio = change->ratio;
		verdict = stats_verdict_name(change->verdict);
	}
	return add_fields(row, json_pack("{so so so ss?}", //
					 "baseline_ratio", report_number(ratio.value),
					 "baseline_ratio_low", report_number(ratio.low),
					 "baseline_ratio_high", report_number(ratio.high),
					 "verdict", verdict));
}

static int render_json(FILE *out, const void *document)
{
	size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS);

	if (json_dumpf(document, out, flags))
		return -EIO;
	(void)fputc('\n', out);
	return 0;
}

int report_write_json(const char *path, const json_t *document)
{
	return file_write_whole(path, render_json, document);
}

static void put_csv_text(FILE *out, const char *text)
{
	/* A spreadsheet would run these as formulas; an apostrophe keeps them text. */
	bool formula = text[0] && strchr("=+-@\t\r", text[0]);

	if (!formula && !strpbrk(text, ",;\"\r\n")) {
		(void)fputs(text, out);
		return;
	}
	(void)fputs(formula ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			(void)fputc('"', out);
		(void)fputc(*text, out);
	}
	(void)fputc('"', out);
}

static void put_csv_value(FILE *out, const json_t *value)
{
	if (json_is_string(value))
		put_csv_text(out, json_string_value(value));
	else if (json_is_integer(value))
		(void)fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		(void)fprintf(out, "%.*g", SIGNIFICANT_DIGITS, json_real_value(value));
	else if (json_is_boolean(value))
		(void)fputs(json_is_true(value) ? "true" : "false", out);
	else if (value)
		(void)fputs("n/a", out);
}

/* With no @row, the heading. */
static void put_csv_line(FILE *out, json_t *columns, const json_t *row)
{
	const char *name, *separator = "";
	json_t *unused;

	json_object_foreach(columns, name, unused) {
		(void)fputs(separator, out);
		separator = ",";
		if (row)
			put_csv_value(out, json_object_get(row, name));
		else
			put_csv_text(out, name);
	}
	(void)fputc('\n', out);
}

static int render_csv(FILE *out, const void *rows)
{
	json_t *columns = json_object();
	int failed = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		failed |= json_object_update_missing(columns, json_array_get(rows, i));
	put_csv_line(out, columns, NULL);
	for (size_t i = 0; i < json_array_size(rows); i++)
		put_csv_line(out, columns, json_array_get(rows, i));
	json_decref(columns);
	return failed ? -EINVAL : 0;
}

int report_write_csv(const char *path, const json_t *rows)
{
	return file_write_whole(path, render_csv, rows);
}
