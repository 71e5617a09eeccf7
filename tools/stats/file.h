/* Output files that appear whole or not at all. Calls return 0 or -errno. */
#pragma once

#include <stdio.h>

/* Says before a long run whether @path could be written, and changes nothing. */
int file_check_writable(const char *path);

/*
 * Has @render write a temporary file, which then takes the place and the permissions of
 * @path, or of the file that it links to. @render need not check its writes. A pipe, a
 * device and the standard output cannot be replaced, and are written directly.
 */
int file_write_whole(const char *path, int (*render)(FILE *out, const void *content),
		     const void *content);
