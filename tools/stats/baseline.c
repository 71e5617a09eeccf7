/* Saved samples: { "baseline": { NAME: [ SAMPLE, ... ], ... } }. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/stats/baseline.h"

static const char KEY[] = "baseline";

json_t *baseline_new(void)
{
	return json_pack("{s{}}", KEY);
}

int baseline_add(json_t *baseline, const char *name, const double *samples, size_t count)
{
	json_t *array = json_array();
	int failed = !count;

	for (size_t i = 0; i < count; i++)
		failed |= json_array_append_new(array, json_real(samples[i]));
	if (!failed)
		failed = json_object_set(json_object_get(baseline, KEY), name, array);
	json_decref(array);
	return failed ? -EINVAL : 0;
}

static bool is_baseline(const json_t *document)
{
	json_t *entries = json_object_get(document, KEY), *samples;
	const char *name;

	json_object_foreach(entries, name, samples) {
		if (!json_array_size(samples))
			return false;
		for (size_t i = 0; i < json_array_size(samples); i++) {
			if (!json_is_number(json_array_get(samples, i)))
				return false;
		}
	}
	return json_is_object(entries);
}

/* Some editors begin a file with one. */
static void skip_byte_order_mark(FILE *file)
{
	int first = getc(file);

	if (first != 0xef || getc(file) != 0xbb || getc(file) != 0xbf)
		(void)ungetc(first, file);
}

int baseline_load(const char *path, json_t **baseline)
{
	FILE *file = fopen(path, "re");
	json_t *document;

	if (!file)
		return -errno;
	skip_byte_order_mark(file);
	document = json_loadf(file, 0, NULL);
	(void)fclose(file);
	if (!is_baseline(document)) {
		json_decref(document);
		return -EBADMSG;
	}
	*baseline = document;
	return 0;
}

const char *baseline_strerror(int err)
{
	return err == -EBADMSG ? "Not a saved baseline" : strerror(-err);
}

int baseline_compare(const json_t *baseline, const char *name, const double *samples,
		     size_t count, struct stats_change *change)
{
	const json_t *array = json_object_get(json_object_get(baseline, KEY), name);
	size_t saved_count = json_array_size(array);
	double *saved;
	int err;

	if (!saved_count)
		return -ENOENT;
	saved = calloc(saved_count, sizeof(*saved));
	if (!saved)
		return -ENOMEM;
	for (size_t i = 0; i < saved_count; i++)
		saved[i] = json_number_value(json_array_get(array, i));
	err = stats_compare(saved, saved_count, samples, count, change);
	free(saved);
	return err;
}
