/*
 * Real pins, and a look through them at the pages that they hold: RDMA in the guest, and
 * io_uring's fixed buffers elsewhere. A process has one witness. Thread-safe.
 */
#pragma once

#include <stdbool.h>

#include <hugepin.h>

enum { WITNESS_ACCESS = HUGEPIN_ACCESS_LOCAL_WRITE | HUGEPIN_ACCESS_REMOTE_READ };

const char *witness_name(void);

/* In a child, this leaves the parent's witness alone and opens another. */
struct hugepin_backend witness_open(void);

/* Writes a new mark into each page of the range, and returns it. */
uint64_t mark_pages(char *address, size_t length);

/* Whether the process sees @mark on each page. */
bool pages_have_mark(const char *address, size_t length, uint64_t mark);

/* Whether the registration @handle does. */
bool witness_sees_mark(void *handle, const char *address, size_t length, uint64_t mark);
