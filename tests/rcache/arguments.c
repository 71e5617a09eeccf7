/* Bad arguments, structs from other headers, the environment and the logger. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rcache/fixture.h"

/* At the foot of a wide gap, so that no other thread's mmap() fills a hole in it. */
static char *map_apart(size_t length)
{
	const size_t gap = (size_t)256 << 20;
	char *foot = map_bytes(gap);

	ck_assert_int_eq(munmap(foot + length, gap - length), 0);
	return foot;
}

TEST(bad_gets_change_nothing)
{
	char *memory = map_apart(3 * PAGE);
	struct iovec buffers[] = { { memory + PAGE, 1 }, { memory, 0 } };
	struct hugepin_region *regions[2] = { NULL };

	CREATE(.max_regions = 1);
	if (cache_stats(cache).watch_error)
		SKIP("userfaultfd cannot be used here");
	use(memory, 1, LOCAL);
	ck_assert_int_eq(hugepin_rcache_get(NULL, memory, 1, 0, regions), -EINVAL);
	ck_assert_int_eq(hugepin_rcache_get(cache, memory, 1, 0, NULL), -EINVAL);
	ck_assert_int_eq(try_get(NULL, 1, 0), -EINVAL);
	ck_assert_int_eq(try_get(memory, 0, 0), -EINVAL);
	expect_message("length is 0");
	ck_assert_int_eq(try_get(memory, SIZE_MAX, 0), -EINVAL);
	expect_message("wrap");
	ck_assert_int_eq(try_get(memory, 1, 16), -EINVAL);
	expect_message("unknown bits");
	munmap(memory + 2 * PAGE, PAGE);
	ck_assert_int_eq(try_get(memory + PAGE, 2 * PAGE, 0), -EFAULT);
	expect_message("mapped");
	ck_assert_int_eq(hugepin_rcache_get_many(cache, buffers, 2, 0, regions), -EINVAL);
	ck_assert_int_eq(hugepin_rcache_get_many(cache, NULL, 1, 0, regions), -EINVAL);
	ck_assert_int_eq(hugepin_rcache_get_many(cache, NULL, 0, 0, NULL), 0);
	hugepin_rcache_put(cache, NULL);
	hugepin_rcache_put(NULL, NULL);
	ck_assert_ptr_null(regions[0]);
	ck_assert_uint_eq(fake.pin_calls, 1);
	ck_assert_uint_eq(fake.unpins, 0);
	finish();
}

static int try_create(struct hugepin_rcache_attr attr, struct hugepin_backend backend)
{
	attr.backend = &backend;
	return hugepin_rcache_create(&attr, &cache);
}

static const struct hugepin_rcache_attr plain = { .size = sizeof(plain) };

TEST(bad_attributes_are_named)
{
	struct hugepin_backend backend = fake_backend(&fake);

	ck_assert_int_eq(try_create((struct hugepin_rcache_attr){ .size = 8 }, backend),
			 -EINVAL);
	expect_message("hugepin_rcache_attr.size");
	ck_assert_int_eq(try_create((struct hugepin_rcache_attr){ .size = sizeof(plain),
								  .watch = 4 },
				    backend),
			 -EINVAL);
	expect_message("watch mode");
	backend.flags = 2;
	ck_assert_int_eq(try_create(plain, backend), -EINVAL);
	expect_message("flags");
	backend.unpin = NULL;
	ck_assert_int_eq(try_create(plain, backend), -EINVAL);
	expect_message("unpin");
	ck_assert_int_eq(hugepin_rcache_create(&plain, NULL), -EINVAL);
	ck_assert_ptr_null(cache);
}

TEST(older_structs_are_read_only_as_far_as_they_go)
{
	struct hugepin_backend backend = fake_backend(&fake);
	struct hugepin_rcache_attr attr = {
		.size = offsetof(struct hugepin_rcache_attr, budget), .budget = (void *)1
	};
	struct hugepin_rcache_stats stats = {
		.size = offsetof(struct hugepin_rcache_stats, pins), .pins = 77
	};

	backend.size = offsetof(struct hugepin_backend, max_length);
	backend.max_length = 1;
	ck_assert_int_eq(try_create(attr, backend), 0);
	use(map_bytes(PAGE), 1, 0);
	ck_assert_int_eq(hugepin_rcache_get_stats(cache, &stats), 0);
	ck_assert_uint_eq(stats.misses, 1);
	ck_assert_uint_eq(stats.pins, 77);
	finish();
}

TEST(newer_structs_work_unless_they_ask_for_more)
{
	struct hugepin_backend backend = fake_backend(&fake);
	struct {
		struct hugepin_rcache_attr known;
		size_t added;
	} attr = { { .size = sizeof(attr), .backend = &backend }, 1 };

	ck_assert_int_eq(hugepin_rcache_create(&attr.known, &cache), -E2BIG);
	attr.added = 0;
	ck_assert_int_eq(hugepin_rcache_create(&attr.known, &cache), 0);
	finish();
}

TEST(environment_tightens_limits_and_picks_the_watch)
{
	char *memory = map_bytes(2 * MIB);

	setenv("HUGEPIN_MAX_BYTES", " 1 MiB\r\n", 1);
	setenv("HUGEPIN_WATCH", "None\r", 1);
	CREATE(.watch = HUGEPIN_WATCH_CALLER, .max_bytes = 4 * MIB);
	ck_assert_int_eq(try_get(memory, 2 * MIB, 0), -ENOMEM);
	use(memory, MIB, 0);
	ck_assert_uint_eq(fake.live_pins, 0);
	finish();
}

static const char *const bad_settings[][2] = {
	{ "HUGEPIN_MAX_BYTES", "2X" },
	{ "HUGEPIN_MAX_REGIONS", "-1" },
	{ "HUGEPIN_WATCH", "sometimes" },
	{ "HUGEPIN_WATCH", "caller" },
	{ "HUGEPIN_STATS", "/proc/no/such/file" },
	{ "HUGEPIN_LIBUCM", "/proc/no/libucm.so" },
};

LOOP_TEST(bad_variable_is_named, sizeof(bad_settings) / sizeof(bad_settings[0]))
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .watch = HUGEPIN_WATCH_HOOKS };

	setenv(bad_settings[_i][0], bad_settings[_i][1], 1);
	ck_assert_int_lt(try_create(attr, fake_backend(&fake)), 0);
	expect_message(bad_settings[_i][0]);
}

TEST(counters_are_written_where_the_environment_says)
{
	char path[] = "/tmp/hugepin-stats-XXXXXX", line[512] = "";
	int fd = mkstemp(path);

	setenv("HUGEPIN_STATS", path, 1);
	CREATE(.watch = HUGEPIN_WATCH_CALLER);
	for (int i = 0; i < 3; i++)
		use(line, 1, 0);
	finish();
	unlink(path);
	ck_assert_int_gt(read(fd, line, sizeof(line) - 1), 0);
	ck_assert_ptr_nonnull(strstr(line, " hits=2 misses=1 "));
}

static void keep_notice(void *context, enum hugepin_log_level level, const char *message)
{
	if (level == HUGEPIN_LOG_NOTICE)
		snprintf(context, 256, "%s", message);
}

TEST(logger_hears_why_memory_is_not_cached)
{
	static char notice[256];
	static const struct hugepin_logger logger = { keep_notice, notice };

	hugepin_set_logger(&logger);
	CREATE(.watch = HUGEPIN_WATCH_DEFAULT);
	use(mmap(NULL, PAGE, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, 0);
	ck_assert_ptr_nonnull(strstr(
		notice, cache_stats(cache).watch_error ? "userfaultfd" : "shared"));
	finish();
}
