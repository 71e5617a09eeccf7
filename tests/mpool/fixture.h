/* What the pool's tests share. Every helper fails the test if its call fails. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* The largest chunk that the pool maps for blocks that are smaller. */
#define CHUNK (32 * MIB)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define OK(call) ck_assert_msg((call) == 0, "%s: %s", #call, hugepin_last_error())
#define SYS(call) ck_assert_msg((call) >= 0, "%s: %s", #call, strerror(errno))

#define assert_says(text, words) \
	ck_assert_msg(strstr(text, words), "\"%s\" lacks \"%s\"", text, words)

#define FAILS(call, err, words)                           \
	do {                                              \
		ck_assert_int_eq(call, err);              \
		assert_says(hugepin_last_error(), words); \
	} while (0)

/* For loops and threads: Check's own assertions write to a file even when they hold. */
#define REQUIRE(condition)                                                        \
	do {                                                                      \
		if (!(condition))                                                 \
			ck_abort_msg("%s: %s", #condition, hugepin_last_error()); \
	} while (0)

#define ATTR(...)                                                                 \
	(&(struct hugepin_mpool_attr){ .size = sizeof(struct hugepin_mpool_attr), \
				       __VA_ARGS__ })

struct hugepin_mpool *new_pool(const struct hugepin_mpool_attr *attr);
struct hugepin_rcache *new_cache(struct fake_backend *fake);

/* Checks the pool first. */
void end_pool(struct hugepin_mpool *pool);

void *take(struct hugepin_mpool *pool, size_t size);

/* Also writes to every page. */
void *take_and_touch(struct hugepin_mpool *pool, size_t size);

struct hugepin_mpool_stats pool_stats(struct hugepin_mpool *pool);
struct hugepin_mpool_info pool_info(struct hugepin_mpool *pool, const void *address);

bool is_filled(const void *memory, size_t size, int byte);
bool is_mapped(const void *address);

/* From the first call on, keeps the latest notice in the buffer that it returns. */
const char *latest_notice(void);

/* Waits for a child, and returns its exit status, or 128 plus its signal. */
int wait_for(pid_t child);
