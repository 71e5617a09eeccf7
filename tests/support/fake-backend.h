/* A backend that pins nothing, counts its calls and fails on request. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include <hugepin.h>

/* A region's handle. */
struct fake_pin {
	char *address;
	size_t length;
	unsigned access;
	size_t serial; /* 1 for the backend's first pin, 2 for its second */
};

struct fake_backend {
	/* Settings; zero means none. */
	_Atomic int pin_error;
	size_t max_pins; /* beyond it, -ENOSPC */
	size_t max_bytes; /* beyond it, -ENOMEM */
	size_t max_length;
	int (*before_pin)(struct fake_backend *fake, const struct fake_pin *pin);
	void (*before_unpin)(struct fake_backend *fake, const struct fake_pin *pin);
	void *user;

	atomic_size_t pin_calls, pins, unpins, live_pins, live_bytes, total_bytes;
};

struct hugepin_backend fake_backend(struct fake_backend *fake);

/* A cache over @fake with the rest of @attr. Failure fails the test. */
struct hugepin_rcache *fake_cache(struct fake_backend *fake,
				  struct hugepin_rcache_attr attr);

struct hugepin_rcache_stats cache_stats(struct hugepin_rcache *cache);
