/* What the Check tests share: ways to look at a cache and at the process. */
#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include "tests/hazard/system.h"
#include "tests/hazard/witness.h"
#include "tests/support/fake-backend.h"
#include "tests/support/harness.h"

/* Linux 6.11's PROCMAP_QUERY, which older headers lack. */
#define MAPPING_QUERY _IOWR('f', 17, char[104])

/* Waits for another thread to make @condition true. The limit only ends a hang. */
#define AWAIT(condition)                                           \
	for (int waited = 0; !(condition); waited++, usleep(1000)) \
	ck_assert_msg(waited < 20000, "never became true: %s", #condition)

/* A test for each mode that watches, with watch_mode(_i). The guest tries the default. */
#define WATCH_TEST(name) LOOP_TEST(name, in_guest() ? 1 : 2)
enum hugepin_watch watch_mode(int round);

struct hugepin_rcache *witnessed_cache(enum hugepin_watch watch);
struct hugepin_rcache *default_cache(struct fake_backend *fake);

struct hugepin_region *hold(struct hugepin_rcache *cache, char *address, size_t length);

/* Gets and puts. Only one thread may be using @cache. */
bool is_hit(struct hugepin_rcache *cache, char *address, size_t length);

/* The same on a witnessed cache; it also fails the test if the region is stale. */
bool is_fresh_hit(struct hugepin_rcache *cache, char *address, size_t length);
void assert_fresh(struct hugepin_region *region, char *address, size_t length);

/* Gets and puts until that is a hit. Returns @address. */
char *make_cached(struct hugepin_rcache *cache, char *address, size_t length);

/* Unmaps the range so that the kernel sends an event, and maps private memory there. */
void replace_pages(char *address, size_t length);

size_t count_threads(void);
size_t count_descriptors(void);
size_t count_userfaultfds(void);

/* How many lines of the file contain @text. */
size_t count_lines(const char *path, const char *text);
size_t count_mappings(void);
