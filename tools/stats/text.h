/* Text that came from a user or from the system. */
#pragma once

/*
 * A copy of @text in which control characters, and bytes that are not UTF-8, are spelled
 * as \xNN. The caller frees it. NULL when out of memory.
 */
char *text_printable(const char *text);
