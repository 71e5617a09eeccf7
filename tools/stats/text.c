/* Makes foreign text safe for terminals and UTF-8 files, and matches typed names. */
#include <ctype.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/stats/text.h"

enum { ESCAPE_LENGTH = sizeof("\\xff") - 1 };

/* The length of the printable character at @text, or 0 if there is none. */
static size_t character_length(const char *text)
{
	unsigned char first = (unsigned char)text[0];
	size_t length = 2 + (size_t)(first >= 0xe0) + (size_t)(first >= 0xf0);
	json_t *valid;

	if (first < 0x80)
		return first >= ' ' && first != 0x7f;
	if (first == 0xc2 && (unsigned char)text[1] < 0xa0) /* the C1 controls */
		return 0;
	valid = json_stringn(text, strnlen(text, length));
	if (!valid)
		return 0;
	json_decref(valid);
	return length;
}

char *text_printable(const char *text)
{
	char *copy = calloc(strlen(text) + 1, ESCAPE_LENGTH), *end = copy;

	while (copy && *text) {
		size_t length = character_length(text);

		if (length) {
			end = mempcpy(end, text, length);
			text += length;
		} else {
			end += snprintf(end, ESCAPE_LENGTH + 1, "\\x%02x",
					(unsigned char)*text++);
		}
	}
	return copy;
}

bool text_same_name(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "-_");
		b += strspn(b, "-_");
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return false;
		if (!*a)
			return true;
	}
}
