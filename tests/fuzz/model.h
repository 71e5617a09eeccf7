/*
 * The cache's fuzzer. An input chooses settings and then steps; a plain model of pages,
 * pins and holds follows along, and the first disagreement aborts.
 *
 * The watch's thread unpins too, so the model has a lock. The fuzzer holds it except
 * inside the library, which is also the only place where allocations are made to fail.
 */
#pragma once

#include <errno.h>

#include <hugepin.h>

#include "common/range.h"

enum { CACHES = 2, MOST_PINS = 1024, MOST_HOLDS = 64, MOST_BUFFERS = 8, MOST_STABLE = 4 };

enum {
	ACCESS_SETS = 16,
	WRITING_RIGHTS = HUGEPIN_ACCESS_REMOTE_WRITE | HUGEPIN_ACCESS_REMOTE_ATOMIC,
	REMOTE_RIGHTS = WRITING_RIGHTS | HUGEPIN_ACCESS_REMOTE_READ,
};

enum page_kind { PRIVATE, SHARED, UNMAPPED };

struct page {
	uint8_t kind;
	uint8_t stable; /* how many declared ranges touch it */
	uint8_t asked[CACHES]; /* the rights wanted since it was last invalidated */
};

struct pin {
	uintptr_t serial; /* its handle */
	struct hp_range pages;
	unsigned cache, access, holds;
	bool chunk, rights_checked, keeping_checked;
	uint64_t stale_since; /* a step, or 0 */
};

struct amount {
	size_t bytes, regions;
};

struct cache {
	struct hugepin_rcache *real;
	struct amount limit;
	uint64_t pins, unpins, refusals;
	bool caching; /* ordinary memory */
	bool behind; /* it was told of lost pages, but need not have acted yet */
};

struct hold {
	struct hugepin_region *region;
	uintptr_t serial;
	unsigned cache;
};

/* Lets @skip calls through, and then fails @count. */
struct fault {
	unsigned skip, count;
};

struct model {
	enum hugepin_watch watch;
	bool real_memory;
	size_t page_size, page_count;
	struct hp_range space;
	struct page *pages;
	size_t recent_page;
	bool has_discarded; /* which starts a probation of unknown length */
	struct hp_range stable[MOST_STABLE]; /* declared to the first cache */
	size_t stable_count;

	struct cache caches[CACHES];
	unsigned cache_count;
	struct amount budget;
	struct amount device; /* bytes for the process, and keys for each cache */
	size_t max_length;

	struct fault allocation_fault, pin_fault, meddling;
	int pin_error;
	/* What was injected during this step. */
	bool allocation_failed, pin_failed, meddled;

	uint64_t step;
	struct amount unpinned; /* during this step */
	uintptr_t last_serial;
	bool pool_is_growing;
	size_t pin_count, hold_count;
	struct hold holds[MOST_HOLDS];
	struct pin pins[MOST_PINS];
};

extern struct model model;

#define EXPECT(condition) \
	((condition) ? (void)0 : violated(#condition, __FILE__, __LINE__))

/* A call into the library, with a result and without. */
#define CALL(call) (leave_model(), enter_model_with(call))
#define CALL_VOID(call) (leave_model(), (call), enter_model())

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare their first argument */
#define FOR_PINS(pin) \
	for (struct pin *pin = model.pins; pin < model.pins + model.pin_count; pin++)
#define FOR_PAGES(page, bytes)                                                         \
	for (struct page *page = page_at((bytes).first), *end = page_at((bytes).last); \
	     page <= end; page++)
/* NOLINTEND(bugprone-macro-parentheses) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* input.c. An input that has run out gives zeroes. */
void input_start(const uint8_t *data, size_t size);
bool input_remains(void);
size_t choose(size_t choices);
struct fault choose_fault(size_t most_skipped);
struct hp_range choose_bytes(void);

/* faults.c */
void become_driver(bool driver);
bool is_driver(void);
void enter_model(void);
int enter_model_with(int result);
void leave_model(void);
bool fault_strikes(struct fault *fault);

/* memory.c */
void memory_create(void);
void memory_destroy(void);
struct page *page_at(uintptr_t address);
size_t count_pages(struct hp_range bytes, enum page_kind kind);
bool touches_stable(struct hp_range bytes);
void forget(unsigned cache, struct hp_range bytes);
void invalidate(unsigned cache, struct hp_range bytes);
void replace_pages(struct hp_range bytes, enum page_kind kind);
void discard_pages(struct hp_range bytes);

/* backend.c */
#define ALL_CACHES CACHES
enum pin_filter { ALL_PINS, BUSY_PINS /* held, or chunks */ };

struct hugepin_backend model_backend(unsigned cache);
struct pin *pin_by_serial(uintptr_t serial);
struct amount sum_pins(unsigned cache, enum pin_filter filter);
bool exceeds(struct amount limit, struct amount used, struct amount more);

/* checks.c */
_Noreturn void violated(const char *rule, const char *file, int line);
struct hugepin_rcache_stats read_stats(unsigned cache);
void finish_step(void);

/* gets.c. Each get returns the library's answer, once that is known to be right. */
int get(unsigned cache, struct hp_range bytes, unsigned access);
int get_many(unsigned cache, const struct hp_range *buffers, size_t count,
	     unsigned access);
int lookup(unsigned cache, struct hp_range bytes, unsigned access);
void put(size_t index);
void put_down_to(size_t hold_count);

/* steps.c */
void take_step(void);

/* alltoall.c */
void step_alltoall(void);

/* pool.c */
void step_pool(void);
void pool_check(void);
void pool_destroy(void);
