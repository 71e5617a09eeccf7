/* See fake-backend.h. */
#include <check.h>
#include <errno.h>
#include <stdlib.h>

#include "tests/support/fake-backend.h"

static void uncharge(struct fake_backend *fake, size_t length)
{
	fake->live_pins--;
	fake->live_bytes -= length;
}

static int charge(struct fake_backend *fake, size_t length)
{
	size_t pins = ++fake->live_pins;
	size_t bytes = atomic_fetch_add(&fake->live_bytes, length) + length;
	int err = 0;

	if (fake->max_pins && pins > fake->max_pins)
		err = -ENOSPC;
	if (fake->max_bytes && bytes > fake->max_bytes)
		err = -ENOMEM;
	if (err)
		uncharge(fake, length);
	return err;
}

static int fake_pin(void *context, void *address, size_t length, unsigned access,
		    void **handle)
{
	struct fake_pin pin = { .address = address, .length = length, .access = access };
	struct fake_backend *fake = context;
	struct fake_pin *kept;
	int err = fake->pin_error;

	fake->pin_calls++;
	if (!err && fake->before_pin)
		err = fake->before_pin(fake, &pin);
	if (!err)
		err = charge(fake, length);
	if (err)
		return err;

	kept = malloc(sizeof(*kept));
	if (!kept)
		abort();
	pin.serial = ++fake->pins;
	fake->total_bytes += length;
	*kept = pin;
	*handle = kept;
	return 0;
}

static void fake_unpin(void *context, void *handle)
{
	struct fake_backend *fake = context;
	struct fake_pin *pin = handle;

	if (fake->before_unpin)
		fake->before_unpin(fake, pin);
	uncharge(fake, pin->length);
	fake->unpins++;
	free(pin);
}

struct hugepin_backend fake_backend(struct fake_backend *fake)
{
	return (struct hugepin_backend){
		.size = sizeof(struct hugepin_backend),
		.context = fake,
		.pin = fake_pin,
		.unpin = fake_unpin,
		.max_length = fake->max_length,
	};
}

struct hugepin_rcache *fake_cache(struct fake_backend *fake,
				  struct hugepin_rcache_attr attr)
{
	struct hugepin_backend backend = fake_backend(fake);
	struct hugepin_rcache *cache;

	attr.size = sizeof(attr);
	attr.backend = &backend;
	ck_assert_msg(hugepin_rcache_create(&attr, &cache) == 0, "%s",
		      hugepin_last_error());
	return cache;
}

struct hugepin_rcache_stats cache_stats(struct hugepin_rcache *cache)
{
	struct hugepin_rcache_stats stats = { .size = sizeof(stats) };

	ck_assert_int_eq(hugepin_rcache_get_stats(cache, &stats), 0);
	return stats;
}
