/* Text that came from a user or from the system. */
#pragma once

#include <stdbool.h>

/*
 * A copy of @text in which control characters, and bytes that are not UTF-8, are spelled
 * as \xNN. The caller frees it. NULL when out of memory.
 */
char *text_printable(const char *text);

/* PAGE_SIZE, page-size and pagesize are one name. */
bool text_same_name(const char *a, const char *b);
