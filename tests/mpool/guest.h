/* Changes to the guest's hugepages, mounts and cgroups. They need its root. */
#pragma once

#include "tests/mpool/fixture.h"

#define HUGE (2 * MIB)

enum { NODES = 2 };

void write_text(const char *directory, const char *file, const char *text);

/* A counter of 2 MiB pages, such as "free_hugepages". */
size_t count_pages(const char *counter);
size_t count_pages_on(int node, const char *counter);

/* Free pages that are not reserved. */
size_t available_pages(void);

/* From here on mounts are the test's own, and /dev/hugepages* are gone. */
void isolate_mounts(void);
void mount_hugetlbfs(const char *path, const char *options);

/*
 * Under a limit that @size passes, a strict pool fails and any other falls back. Both say
 * @words, and neither leaks a page.
 */
void check_limit(struct hugepin_mpool_attr *attr, size_t size, const char *words);

/* Fails a test that would change the settings of a real machine. */
void require_guest(void);
