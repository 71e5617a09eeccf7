/* Public structs that begin with their size, as older and newer headers have them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

enum { NEW_FIELDS = 32 };

static struct fake_backend fake;
static struct hugepin_backend backend;

/* A zeroed struct of @size bytes that ends where reading or writing on would fault. */
static void *struct_of_size(size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
	backend = fake_backend(&fake);
	return memcpy(pages + page - size, &size, sizeof(size));
}

static int try_cache(const struct hugepin_rcache_attr *attr)
{
	struct hugepin_rcache *cache;
	int err = hugepin_rcache_create(attr, &cache);

	return err ? err : hugepin_rcache_destroy(cache);
}

static int try_rcache_attr(void *attr)
{
	((struct hugepin_rcache_attr *)attr)->backend = &backend;
	return try_cache(attr);
}

static int try_backend(void *theirs)
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = theirs };
	struct hugepin_backend *known = theirs;

	known->context = backend.context;
	known->pin = backend.pin;
	known->unpin = backend.unpin;
	return try_cache(&attr);
}

static int try_mpool_attr(void *attr)
{
	struct hugepin_mpool *pool;
	int err = hugepin_mpool_create(attr, &pool);

	return err ? err : hugepin_mpool_destroy(pool);
}

static int try_system_attr(void *attr)
{
	struct hugepin_system *system;
	int err = hugepin_system_open(attr, &system);

	if (!err)
		hugepin_system_close(system);
	return err;
}

static const struct input {
	int (*use)(void *theirs);
	size_t oldest, current;
} inputs[] = {
	{ try_rcache_attr, offsetof(struct hugepin_rcache_attr, budget),
	  sizeof(struct hugepin_rcache_attr) },
	{ try_backend, offsetof(struct hugepin_backend, max_length),
	  sizeof(struct hugepin_backend) },
	{ try_mpool_attr, offsetof(struct hugepin_mpool_attr, mount),
	  sizeof(struct hugepin_mpool_attr) },
	{ try_system_attr, sizeof(struct hugepin_system_attr),
	  sizeof(struct hugepin_system_attr) },
};
enum { INPUTS = sizeof(inputs) / sizeof(inputs[0]) };

LOOP_TEST(older_input_is_not_read_beyond_its_end, INPUTS)
{
	ck_assert_int_eq(inputs[_i].use(struct_of_size(inputs[_i].oldest)), 0);
}

LOOP_TEST(newer_input_is_accepted_unless_it_sets_a_new_field, INPUTS)
{
	size_t size = inputs[_i].current + NEW_FIELDS;
	char *theirs = struct_of_size(size);

	ck_assert_int_eq(inputs[_i].use(theirs), 0);
	theirs[size - 1] = 1;
	ck_assert_int_eq(inputs[_i].use(theirs), -E2BIG);
}

static int fill_rcache_stats(void *stats)
{
	return hugepin_rcache_get_stats(
		fake_cache(&fake, (struct hugepin_rcache_attr){ 0 }), stats);
}

static int fill_mpool_stats(void *stats)
{
	struct hugepin_mpool *pool;

	ck_assert_int_eq(hugepin_mpool_create(NULL, &pool), 0);
	return hugepin_mpool_get_stats(pool, stats);
}

static int fill_system_info(void *info)
{
	struct hugepin_system *system;

	ck_assert_int_eq(hugepin_system_open(NULL, &system), 0);
	return hugepin_system_get_info(system, info);
}

static const struct output {
	int (*fill)(void *theirs);
	size_t current;
} outputs[] = {
	{ fill_rcache_stats, sizeof(struct hugepin_rcache_stats) },
	{ fill_mpool_stats, sizeof(struct hugepin_mpool_stats) },
	{ fill_system_info, sizeof(struct hugepin_system_info) },
};
enum { OUTPUTS = sizeof(outputs) / sizeof(outputs[0]) };

LOOP_TEST(older_output_is_not_written_beyond_its_end, OUTPUTS)
{
	size_t size = outputs[_i].current - sizeof(uint64_t);
	size_t *theirs = struct_of_size(size);

	ck_assert_int_eq(outputs[_i].fill(theirs), 0);
	ck_assert_uint_eq(*theirs, size);
}

LOOP_TEST(newer_output_has_its_new_fields_zeroed, OUTPUTS)
{
	static const char zeroes[NEW_FIELDS];
	char *theirs = struct_of_size(outputs[_i].current + NEW_FIELDS);

	memset(theirs + outputs[_i].current, 0xff, NEW_FIELDS);
	ck_assert_int_eq(outputs[_i].fill(theirs), 0);
	ck_assert_mem_eq(theirs + outputs[_i].current, zeroes, NEW_FIELDS);
}
