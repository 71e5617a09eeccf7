/* A userfaultfd of the test's own. */
#pragma once

#include <linux/userfaultfd.h>
#include <stdbool.h>
#include <stddef.h>

/* Unprivileged and non-blocking, with the events for unmap, remove and remap. */
int uffd_open(void);

/* These return 0 or -errno. @mode is a UFFDIO_REGISTER_MODE_*. */
int uffd_register(int uffd, char *address, size_t length, unsigned mode);
int uffd_unregister(int uffd, char *address, size_t length);
int uffd_fence(int uffd);

/* Whether an event waits to be read, after at most so many milliseconds. */
bool uffd_has_event(int uffd, int milliseconds);

/* Waits for an event, and returns its UFFD_EVENT_*. Its sender then goes on. */
int uffd_read(int uffd);
