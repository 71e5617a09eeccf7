/* The pool among the kernel's rules: fork, sharing, seccomp and resource limits. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/mpool/fixture.h"
#include "tests/support/deny.h"

enum { FORKS = 20 };

static struct fake_backend fake;
static atomic_bool done;

static void *keep_busy(void *pool)
{
	while (!done) {
		hugepin_mpool_free(pool, take(pool, 100 * KIB));
		pool_stats(pool);
	}
	return NULL;
}

static bool child_is_kept_out(struct hugepin_mpool *pool, void *block)
{
	void *memory;

	hugepin_mpool_free(pool, block);
	return !is_mapped(block) &&
	       hugepin_mpool_alloc(pool, 100, 0, &memory) == -ECHILD &&
	       hugepin_mpool_trim(pool) == 0 && hugepin_mpool_destroy(pool) == 0 &&
	       fake.unpins == 0;
}

TEST(a_child_neither_uses_nor_unpins_the_pool)
{
	struct hugepin_rcache *cache = new_cache(&fake);
	struct hugepin_mpool *pool = new_pool(ATTR(.rcache = cache));
	void *block = memset(take(pool, 100), 5, 100);
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, keep_busy, pool), 0);
	for (int i = 0; i < FORKS; i++) {
		pid_t child = i % 2 ? fork() : _Fork();

		if (!child)
			_exit(!child_is_kept_out(pool, block));
		ck_assert_int_eq(wait_for(child), 0);
	}
	done = true;
	pthread_join(thread, NULL);
	ck_assert(is_filled(block, 100, 5));
	end_pool(pool);
	OK(hugepin_rcache_destroy(cache));
}

TEST(a_second_process_maps_a_block_by_descriptor)
{
	struct hugepin_mpool *pool = new_pool(ATTR(.flags = HUGEPIN_MPOOL_SHARED));
	struct iovec segment;
	size_t offset;
	pid_t child;
	char *block;
	int fd;

	take(pool, 100 * KIB);
	block = memset(take(pool, 5000), 1, 5000);
	OK(hugepin_mpool_export(pool, block, &fd, &offset));
	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	ck_assert_int_lt(ftruncate(fd, 0), 0);
	child = fork();
	if (!child) {
		if (hugepin_segment_map(fd, &segment) < 0 || close(fd) < 0 ||
		    !is_filled((char *)segment.iov_base + offset, 5000, 1))
			_exit(1);
		memset((char *)segment.iov_base + offset, 2, 5000);
		_exit(hugepin_segment_unmap(&segment) < 0);
	}
	ck_assert_int_eq(wait_for(child), 0);
	ck_assert(is_filled(block, 5000, 2));
	end_pool(pool);
}

TEST(only_shared_chunks_are_exported_and_mapped)
{
	struct hugepin_mpool *pool = new_pool(NULL);
	struct iovec segment;
	size_t offset;
	int fd;

	FAILS(hugepin_mpool_export(pool, take(pool, 1), &fd, &offset), -EINVAL, "SHARED");
	FAILS(hugepin_segment_map(-1, &segment), -EBADF, "not open");
	FAILS(hugepin_segment_map(open("/dev/null", O_RDWR), &segment), -EINVAL, "chunk");
	FAILS(hugepin_segment_unmap(NULL), -EINVAL, "segment");
	end_pool(pool);
}

TEST(a_file_size_limit_raises_no_signal)
{
	struct hugepin_mpool *pool = new_pool(ATTR(.flags = HUGEPIN_MPOOL_SHARED));
	void *memory;

	SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MIB, MIB }));
	take_and_touch(pool, 100);
	FAILS(hugepin_mpool_alloc(pool, 4 * MIB, 0, &memory), -ENOMEM, "File too large");
	end_pool(pool);
}

static bool cycle(struct hugepin_mpool *pool, struct hugepin_rcache *cache)
{
	struct hugepin_region *region;
	void *memory;

	for (size_t size = 1; size < MIB; size *= 3) {
		if (hugepin_mpool_alloc(pool, size, 0, &memory) < 0 ||
		    hugepin_rcache_get(cache, memory, size, 0, &region) < 0)
			return false;
		hugepin_rcache_put(cache, region);
		hugepin_mpool_free(pool, memory);
	}
	return true;
}

static atomic_int verdict;

/* Strict seccomp kills the thread at any call but read, write and exit. */
static void *cycle_without_system_calls(void *watch)
{
	struct hugepin_rcache_attr attr = { .watch = *(enum hugepin_watch *)watch };
	struct hugepin_rcache *cache = fake_cache(&fake, attr);
	struct hugepin_mpool *pool = new_pool(ATTR(.rcache = cache));

	ck_assert(cycle(pool, cache));
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) < 0)
		verdict = -1;
	else
		verdict = cycle(pool, cache);
	syscall(SYS_exit, 0);
	return NULL;
}

LOOP_TEST(alloc_get_put_and_free_make_no_system_call, 3)
{
	enum hugepin_watch watches[] = { HUGEPIN_WATCH_DEFAULT, HUGEPIN_WATCH_CALLER,
					 HUGEPIN_WATCH_NONE };
	pthread_t thread;

	ck_assert_int_eq(
		pthread_create(&thread, NULL, cycle_without_system_calls, &watches[_i]),
		0);
	pthread_join(thread, NULL);
	if (verdict < 0)
		SKIP("a seccomp filter is in force, so strict mode cannot be");
	ck_assert_int_eq(verdict, 1);
	ck_assert_uint_eq(fake.pin_calls, 1);
}

LOOP_TEST(a_denied_mbind_stops_only_a_strict_pool, 2)
{
	struct hugepin_mpool_attr *attr =
		ATTR(.numa = HUGEPIN_NUMA_LOCAL, .page_size = (size_t)getpagesize());
	const char *notice = latest_notice();
	struct hugepin_mpool *pool;
	void *memory;

	deny(SYS_mbind, 0, 0, EPERM);
	if (_i)
		deny(SYS_get_mempolicy, 0, 0, EPERM);
	pool = new_pool(attr);
	take_and_touch(pool, MIB);
	assert_says(notice, "mbind");
	ck_assert_uint_eq(pool_stats(pool).fallbacks, 1);
	end_pool(pool);

	attr->flags = HUGEPIN_MPOOL_STRICT;
	pool = new_pool(attr);
	FAILS(hugepin_mpool_alloc(pool, MIB, 0, &memory), -EPERM, "mbind");
	end_pool(pool);
}

TEST(base_pages_are_not_reported_as_transparent_hugepages)
{
	struct hugepin_mpool *pool = new_pool(ATTR(.page_size = 2 * MIB));
	struct hugepin_mpool_info info;

	/* After the pool has looked, so that it still asks for them. */
	SYS(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	info = pool_info(pool, take(pool, 4 * MIB));
	ck_assert_int_ne(info.backing, HUGEPIN_BACKING_THP);
	ck_assert_uint_eq(pool_stats(pool).backing_bytes[info.backing], 4 * MIB);
	end_pool(pool);
}

/* io_uring counts locked memory by user, and refunds late. Containers have 16 bits. */
static uid_t lone_user(void)
{
	return 40000 + (uid_t)getpid() % 20000;
}

LOOP_TEST(little_locked_memory_serves_small_requests, 2)
{
	size_t limit = _i ? 8 * MIB : 512 * KIB, served = 0;
	struct hugepin_rcache *cache;
	struct hugepin_mpool *pool;
	void *memory;

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit, limit }) < 0)
		SKIP("the hard limit on locked memory is lower");
	if (geteuid() == 0 && setuid(lone_user()) < 0)
		SKIP("root cannot become another user here");
	if (hugepin_rcache_create(NULL, &cache) < 0)
		SKIP("io_uring is not available");
	pool = new_pool(ATTR(.rcache = cache));
	FAILS(hugepin_mpool_alloc(pool, 2 * limit, 0, &memory), -ENOMEM,
	      "RLIMIT_MEMLOCK");
	while (hugepin_mpool_alloc(pool, KIB, 0, &memory) == 0 && served <= limit) {
		memset(memory, 1, KIB);
		served += KIB;
	}
	assert_says(hugepin_last_error(), "RLIMIT_MEMLOCK");
	ck_assert_uint_ge(served, limit / 4 * 3);
	end_pool(pool);
	OK(hugepin_rcache_destroy(cache));
}
