/* A made-up /proc and /sys in a temporary directory, which goes when the test passes. */
#pragma once

#include <stdio.h>

#include <hugepin.h>

#include "tests/support/harness.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* @path begins with a slash. Its directories are made too. */
FILE *sysroot_create(const char *path);
void sysroot_write(const char *path, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void sysroot_write_in(const char *directory, const char *name, const char *text);

/* Writes the counters of @pages that the kernel has for @node. */
void sysroot_pool(uint64_t page_size, int node, struct hugepin_pages pages);

/* These look at the files as they are now, and fail the test on an error. */
struct hugepin_system *sysroot_open(void);
struct hugepin_system_info sysroot_info(void);
uint64_t sysroot_room(uint64_t page_size, int node);

const char *sysroot_path(void);
