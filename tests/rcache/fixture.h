/* What the cache's tests share. Each test has a process, and so these, to itself. */
#pragma once

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

#define PAGE ((size_t)getpagesize())
#define MIB ((size_t)1 << 20)

enum {
	LOCAL = HUGEPIN_ACCESS_LOCAL_WRITE,
	READ = HUGEPIN_ACCESS_REMOTE_READ,
	WRITE = HUGEPIN_ACCESS_REMOTE_WRITE,
};

extern struct fake_backend fake;
extern struct hugepin_rcache *cache;

/* Sets `cache`, over `fake`, with the given attributes. */
#define CREATE(...) \
	(cache = fake_cache(&fake, (struct hugepin_rcache_attr){ __VA_ARGS__ }))

/* Checks the cache, destroys it, and sees that every pin was undone. */
void finish(void);

char *map_bytes(size_t length);
void map_again(void *address, size_t length);

const struct fake_pin *pin_of(const struct hugepin_region *region);

/* A get that must succeed, with a pin that covers the buffer and grants the rights. */
struct hugepin_region *hold(void *address, size_t length, unsigned access);

/* hold() and put. Returns the pin's serial number. */
size_t use(void *address, size_t length, unsigned access);

int try_get(void *address, size_t length, unsigned access);
bool is_cached(void *address, size_t length, unsigned access);

/* Sees that the last error mentions @text. */
void expect_message(const char *text);
