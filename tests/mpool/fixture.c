/* Pools, caches, notices and children for the pool's tests. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/mpool/fixture.h"

struct hugepin_mpool *new_pool(const struct hugepin_mpool_attr *attr)
{
	struct hugepin_mpool *pool;

	OK(hugepin_mpool_create(attr, &pool));
	return pool;
}

struct hugepin_rcache *new_cache(struct fake_backend *fake)
{
	return fake_cache(fake,
			  (struct hugepin_rcache_attr){ .watch = HUGEPIN_WATCH_NONE });
}

void end_pool(struct hugepin_mpool *pool)
{
	OK(hugepin_mpool_check(pool));
	OK(hugepin_mpool_destroy(pool));
}

void *take(struct hugepin_mpool *pool, size_t size)
{
	void *memory;

	REQUIRE(hugepin_mpool_alloc(pool, size, 0, &memory) == 0);
	return memory;
}

void *take_and_touch(struct hugepin_mpool *pool, size_t size)
{
	char *memory = take(pool, size);

	for (size_t offset = 0; offset < size; offset += 4 * KIB)
		memory[offset] = 1;
	memory[size - 1] = 1;
	return memory;
}

struct hugepin_mpool_stats pool_stats(struct hugepin_mpool *pool)
{
	struct hugepin_mpool_stats stats = { .size = sizeof(stats) };

	REQUIRE(hugepin_mpool_get_stats(pool, &stats) == 0);
	return stats;
}

struct hugepin_mpool_info pool_info(struct hugepin_mpool *pool, const void *address)
{
	struct hugepin_mpool_info info = { .size = sizeof(info) };

	REQUIRE(hugepin_mpool_query(pool, address, &info) == 0);
	return info;
}

bool is_filled(const void *memory, size_t size, int byte)
{
	const unsigned char *bytes = memory;

	return bytes[0] == (unsigned char)byte && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool is_mapped(const void *address)
{
	uintptr_t page_size = (uintptr_t)getpagesize();
	unsigned char resident;

	return mincore((void *)((uintptr_t)address & -page_size), 1, &resident) == 0;
}

static char notice[256];

static void keep_notice(void *context, enum hugepin_log_level level, const char *message)
{
	(void)context;
	if (level == HUGEPIN_LOG_NOTICE)
		snprintf(notice, sizeof(notice), "%s", message);
}

const char *latest_notice(void)
{
	static const struct hugepin_logger logger = { .log = keep_notice };

	hugepin_set_logger(&logger);
	return notice;
}

int wait_for(pid_t child)
{
	int status;

	SYS(child);
	SYS(waitpid(child, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
