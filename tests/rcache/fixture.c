#include <string.h>

#include "tests/rcache/fixture.h"

struct fake_backend fake;
struct hugepin_rcache *cache;

void finish(void)
{
	ck_assert_msg(hugepin_rcache_check(cache) == 0, "%s", hugepin_last_error());
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
	ck_assert_uint_eq(fake.live_pins, 0);
}

static char *map_at(void *address, size_t length, int flags)
{
	char *memory = mmap(address, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	return memory;
}

char *map_bytes(size_t length)
{
	return map_at(NULL, length, 0);
}

void map_again(void *address, size_t length)
{
	map_at(address, length, MAP_FIXED);
}

const struct fake_pin *pin_of(const struct hugepin_region *region)
{
	return hugepin_region_handle(region);
}

/* Check's assertions write to a file even when they pass, so these only fail. */
struct hugepin_region *hold(void *address, size_t length, unsigned access)
{
	struct hugepin_region *region = NULL;
	const struct fake_pin *pin;
	uintptr_t offset;

	if (hugepin_rcache_get(cache, address, length, access, &region))
		ck_abort_msg("%s", hugepin_last_error());
	pin = pin_of(region);
	offset = (uintptr_t)address - (uintptr_t)pin->address;
	if (offset >= pin->length || length > pin->length - offset ||
	    (access & ~pin->access))
		ck_abort_msg("the pin does not cover the buffer, or lacks a right");
	return region;
}

size_t use(void *address, size_t length, unsigned access)
{
	struct hugepin_region *region = hold(address, length, access);
	size_t serial = pin_of(region)->serial;

	hugepin_rcache_put(cache, region);
	return serial;
}

int try_get(void *address, size_t length, unsigned access)
{
	struct hugepin_region *region = NULL;
	int err = hugepin_rcache_get(cache, address, length, access, &region);

	hugepin_rcache_put(cache, region);
	return err;
}

bool is_cached(void *address, size_t length, unsigned access)
{
	struct hugepin_region *region = NULL;
	int err = hugepin_rcache_lookup(cache, address, length, access, &region);

	hugepin_rcache_put(cache, region);
	return !err;
}

void expect_message(const char *text)
{
	ck_assert_msg(strstr(hugepin_last_error(), text),
		      "\"%s\" does not mention \"%s\"", hugepin_last_error(), text);
}
