/* Real RDMA through the cache. It needs the guest's device and hugepages. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/pattern.h"
#include "examples/rc/loopback.h"
#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

enum { KIB = 1024, MIB = 1024 * KIB, GIB = 1024 * MIB, LENGTH = 200 * KIB + 3 };
enum { READ_WRITE = HUGEPIN_ACCESS_REMOTE_READ | HUGEPIN_ACCESS_REMOTE_WRITE };

/* Each transfer, with the least rights that it needs. */
static const struct operation {
	enum ibv_wr_opcode opcode;
	unsigned to_access, from_access;
} operations[] = {
	{ IBV_WR_RDMA_WRITE, HUGEPIN_ACCESS_REMOTE_WRITE, 0 },
	{ IBV_WR_RDMA_READ, HUGEPIN_ACCESS_LOCAL_WRITE, HUGEPIN_ACCESS_REMOTE_READ },
	{ IBV_WR_SEND, HUGEPIN_ACCESS_LOCAL_WRITE, 0 },
};
enum { OPERATIONS = sizeof(operations) / sizeof(operations[0]) };

static struct loopback loopback;
static struct hugepin_backend backend;
static struct hugepin_rcache *cache;

static void open_cache(enum hugepin_watch watch)
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .backend = &backend,
					    .watch = watch };
	int err = loopback_open(&loopback);

	if (err == -ENODEV)
		SKIP("there is no RDMA device");
	ck_assert_int_eq(err, 0);
	ck_assert_int_eq(hugepin_backend_verbs(loopback.device.pd, &backend), 0);
	ck_assert_int_eq(hugepin_rcache_create(&attr, &cache), 0);
}

static void close_cache(void)
{
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	rc_close(&loopback.initiator);
	rc_close(&loopback.target);
	/* This is refused while a memory region is left. */
	ck_assert_int_eq(ibv_dealloc_pd(loopback.device.pd), 0);
}

static struct hugepin_mpool *open_pool(size_t page_size)
{
	struct hugepin_mpool_attr attr = { .size = sizeof(attr),
					   .rcache = cache,
					   .access = READ_WRITE,
					   .flags = HUGEPIN_MPOOL_STRICT,
					   .page_size = page_size };
	struct hugepin_mpool *pool;

	ck_assert_int_eq(hugepin_mpool_create(&attr, &pool), 0);
	return pool;
}

static char *allocate(struct hugepin_mpool *pool, size_t size, size_t page_size)
{
	struct hugepin_mpool_info info = { .size = sizeof(info) };
	void *memory;

	ck_assert_msg(hugepin_mpool_alloc(pool, size, 0, &memory) == 0, "%s",
		      hugepin_last_error());
	ck_assert_int_eq(hugepin_mpool_query(pool, memory, &info), 0);
	ck_assert_uint_eq(info.page_size, page_size);
	ck_assert_int_le(info.backing, HUGEPIN_BACKING_HUGETLB);
	return memory;
}

static int copy(const struct operation *operation, void *to, void *from)
{
	struct hugepin_region *sink, *source;
	int err;

	ck_assert_int_eq(
		hugepin_rcache_get(cache, to, LENGTH, operation->to_access, &sink), 0);
	ck_assert_int_eq(
		hugepin_rcache_get(cache, from, LENGTH, operation->from_access, &source),
		0);
	err = loopback_copy(
		&loopback, operation->opcode,
		(struct rc_buffer){ to, LENGTH, hugepin_region_handle(sink) },
		(struct rc_buffer){ from, LENGTH, hugepin_region_handle(source) });
	hugepin_rcache_put(cache, source);
	hugepin_rcache_put(cache, sink);
	return err;
}

static bool new_bytes_arrive(const struct operation *operation, void *to, void *from)
{
	static size_t seed;

	pattern_fill(from, LENGTH, ++seed);
	ck_assert_int_eq(copy(operation, to, from), 0);
	return pattern_matches(to, LENGTH, seed);
}

static void check_every_operation(void *to, void *from)
{
	for (int i = 0; i < OPERATIONS; i++)
		ck_assert_msg(new_bytes_arrive(&operations[i], to, from), "operation %d",
			      i);
}

/* The second round is on new pages, since trimming unmaps the chunks. */
LOOP_TEST(pool_memory_carries_its_bytes_without_pinning_again, 2)
{
	size_t page_size = _i ? GIB : 2 * MIB;
	struct hugepin_mpool *pool;

	open_cache(HUGEPIN_WATCH_DEFAULT);
	pool = open_pool(page_size);
	for (int round = 0; round < 2; round++) {
		char *from = allocate(pool, 3 * MIB, page_size);
		char *to = allocate(pool, LENGTH, page_size);
		uint64_t pins = cache_stats(cache).pins;

		check_every_operation(to, from + 2 * MIB - KIB - 1);
		hugepin_mpool_free(pool, to);
		to = allocate(pool, LENGTH, page_size);
		check_every_operation(to, from);
		ck_assert_uint_eq(cache_stats(cache).pins, pins);

		hugepin_mpool_free(pool, to);
		hugepin_mpool_free(pool, from);
		ck_assert_uint_ge(hugepin_mpool_trim(pool), page_size);
	}
	ck_assert_int_eq(hugepin_mpool_destroy(pool), 0);
	close_cache();
}

static void *malloc_own_mapping(void)
{
	void *memory;

	mallopt(M_MMAP_THRESHOLD, 64 * KIB);
	memory = malloc(MIB);
	ck_assert_ptr_nonnull(memory);
	return memory;
}

static void *free_and_reuse(void *memory)
{
	uintptr_t address = (uintptr_t)memory;

	free(memory);
	memory = malloc_own_mapping();
	ck_assert_uint_eq((uintptr_t)memory, address);
	return memory;
}

LOOP_TEST(malloc_memory_carries_its_bytes_after_free_and_reuse, OPERATIONS)
{
	void *to, *from;
	uint64_t pins;

	open_cache(HUGEPIN_WATCH_DEFAULT);
	to = malloc_own_mapping();
	from = malloc_own_mapping();
	ck_assert(new_bytes_arrive(&operations[_i], to, from));
	pins = cache_stats(cache).pins;
	ck_assert(new_bytes_arrive(&operations[_i], to, from));
	ck_assert_uint_eq(cache_stats(cache).pins, pins);

	for (int round = 0; round < 3; round++) {
		from = free_and_reuse(from);
		ck_assert(new_bytes_arrive(&operations[_i], to, from));
		to = free_and_reuse(to);
		ck_assert(new_bytes_arrive(&operations[_i], to, from));
	}
	free(from);
	free(to);
	close_cache();
}

/* The control for the test above: the device does show a stale registration. */
LOOP_TEST(reuse_goes_stale_when_nobody_watches, OPERATIONS)
{
	void *to, *from;

	open_cache(HUGEPIN_WATCH_CALLER);
	to = malloc_own_mapping();
	from = malloc_own_mapping();
	ck_assert(new_bytes_arrive(&operations[_i], to, from));
	from = free_and_reuse(from);
	ck_assert(!new_bytes_arrive(&operations[_i], to, from));
	free(from);
	free(to);
}

TEST(device_refuses_rights_that_were_not_asked_for)
{
	const struct operation write = { IBV_WR_RDMA_WRITE, HUGEPIN_ACCESS_LOCAL_WRITE,
					 0 };
	const struct operation read = { IBV_WR_RDMA_READ, HUGEPIN_ACCESS_LOCAL_WRITE, 0 };
	void *to = malloc_own_mapping(), *from = malloc_own_mapping();

	open_cache(HUGEPIN_WATCH_DEFAULT);
	ck_assert_int_eq(copy(&write, to, from), -EACCES);
	ck_assert_int_eq(copy(&read, to, from), -EACCES);
	check_every_operation(to, from);
	free(from);
	free(to);
}

TEST(read_only_memory_registers_without_write)
{
	char *from = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *to = malloc_own_mapping();
	struct hugepin_region *region;

	open_cache(HUGEPIN_WATCH_DEFAULT);
	pattern_fill(from, LENGTH, 9);
	ck_assert_int_eq(mprotect(from, LENGTH, PROT_READ), 0);
	ck_assert_int_eq(hugepin_rcache_get(cache, from, LENGTH,
					    HUGEPIN_ACCESS_LOCAL_WRITE, &region),
			 -EFAULT);
	ck_assert_int_eq(copy(&operations[1], to, from), 0);
	ck_assert(pattern_matches(to, LENGTH, 9));
	free(to);
}

/* With fork support on, libibverbs cannot register part of a hugepage. */
TEST(pool_slices_register_after_ibv_fork_init)
{
	struct hugepin_region *region;
	struct hugepin_mpool *pool;
	char *memory;

	ck_assert_int_eq(ibv_fork_init(), 0);
	open_cache(HUGEPIN_WATCH_DEFAULT);
	pool = open_pool(2 * MIB);
	memory = allocate(pool, 3 * MIB, 2 * MIB);
	check_every_operation(memory + 4 * KIB, memory + 2 * MIB - 4 * KIB);

	/* A right that the pool lacks takes a registration of its own. */
	ck_assert_int_eq(hugepin_rcache_get(cache, memory + 4 * KIB, 8 * KIB,
					    HUGEPIN_ACCESS_REMOTE_ATOMIC, &region),
			 0);
	hugepin_rcache_put(cache, region);
	ck_assert_int_eq(hugepin_mpool_destroy(pool), 0);
	close_cache();
}

TEST(callers_hugetlb_slices_register_with_hugepages_safe)
{
	char *memory = mmap(NULL, 4 * MIB, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	setenv("RDMAV_HUGEPAGES_SAFE", "1", 1);
	ck_assert_int_eq(ibv_fork_init(), 0);
	open_cache(HUGEPIN_WATCH_DEFAULT);
	check_every_operation(memory + 4 * KIB, memory + 2 * MIB + 4 * KIB);
	close_cache();
}

TEST(idle_pins_hide_no_page_from_a_child_after_ibv_fork_init)
{
	void *to = malloc_own_mapping(), *from = malloc_own_mapping();
	int status;
	pid_t child;

	ck_assert_int_eq(ibv_fork_init(), 0);
	open_cache(HUGEPIN_WATCH_DEFAULT);
	pattern_fill(from, LENGTH, 5);
	ck_assert_int_eq(copy(&operations[0], to, from), 0);
	child = fork();
	if (child == 0)
		_exit(!pattern_matches(to, LENGTH, 5));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	check_every_operation(to, from);
	free(from);
	free(to);
}

TEST(backend_knows_the_devices_largest_region)
{
	struct ibv_device_attr device;

	open_cache(HUGEPIN_WATCH_NONE);
	ck_assert_int_eq(ibv_query_device(loopback.device.context, &device), 0);
	ck_assert_uint_eq(backend.max_length, (size_t)device.max_mr_size);
	ck_assert_int_eq(hugepin_backend_verbs(NULL, &backend), -EINVAL);
	ck_assert_int_eq(hugepin_backend_verbs(loopback.device.pd, NULL), -EINVAL);
}
