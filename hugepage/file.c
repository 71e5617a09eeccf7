/* Reads the small text files of /proc and /sys, or of a saved copy of them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hugepage/system.h"

const char *hp_path(struct hp_path *path, const struct hugepin_system *system,
		    const char *directory, const char *name)
{
	int length = snprintf(path->text, sizeof(path->text), "%s%s/%s", system->root,
			      directory, name);

	return length < 0 || (size_t)length >= sizeof(path->text) ? "" : path->text;
}

bool hp_exists(const struct hugepin_system *system, const char *directory,
	       const char *name)
{
	struct hp_path path;

	return access(hp_path(&path, system, directory, name), F_OK) == 0;
}

static void keep_value(char *line, size_t key_length)
{
	const char *value = line + key_length + strspn(line + key_length, " \t");
	size_t length = strlen(value);

	while (length && strchr(" \t\r\n", value[length - 1]))
		length--;
	memmove(line, value, length);
	line[length] = '\0';
}

char *hp_read_line(const struct hugepin_system *system, const char *directory,
		   const char *name, const char *key)
{
	char *line = NULL, short_buffer[128];
	struct hp_path path;
	size_t capacity = 0;
	FILE *file;
	int cause;

	file = fopen(hp_path(&path, system, directory, name), "re");
	if (!file)
		return NULL;
	/* Do not read ahead: each line of numa_maps costs a walk of page tables. */
	if (!*key)
		setvbuf(file, short_buffer, _IOFBF, sizeof(short_buffer));
	while (getline(&line, &capacity, file) >= 0) {
		if (strncmp(line, key, strlen(key)) == 0) {
			fclose(file);
			keep_value(line, strlen(key));
			return line;
		}
	}
	cause = feof(file) ? ENODATA : errno;
	fclose(file);
	free(line);
	errno = cause;
	return NULL;
}

int hp_read_number(const struct hugepin_system *system, const char *directory,
		   const char *name, const char *key, uint64_t *value)
{
	char *text = hp_read_line(system, directory, name, key);
	int err = 0;

	if (!text)
		return errno == ENOENT || errno == 0 ? -ENODATA : -errno;
	if (strcmp(text, "max") == 0)
		*value = HUGEPIN_UNLIMITED;
	else if (hugepin_parse_size(text, value))
		err = -EBADMSG;
	free(text);
	return err;
}

void *hp_grow(void *array, size_t count, size_t item_size)
{
	/* The capacity is the count, rounded up to a power of two. */
	if (count & (count - 1))
		return array;
	return reallocarray(array, count ? 2 * count : 1, item_size);
}
