/* The fuzz target: makes caches as the input says, takes its steps, and cleans up. */
#include <string.h>

#include "tests/fuzz/model.h"

enum { MOST_STEPS = 3000 };

struct model model;

static struct hugepin_budget *budget;

/* Mostly none; otherwise from a few bytes to beyond the largest space. */
static size_t choose_byte_limit(void)
{
	size_t limit;

	if (choose(4) != 1)
		return 0;
	limit = (size_t)1 << (12 + choose(19));
	return limit - limit / 16 * choose(8);
}

static struct amount choose_limit(void)
{
	struct amount limit = { .bytes = choose_byte_limit() };

	limit.regions = choose(4) == 1 ? 1 + choose(32) : 0;
	return limit;
}

static void choose_settings(void)
{
	static const enum hugepin_watch real_watches[] = {
		HUGEPIN_WATCH_DEFAULT,
		HUGEPIN_WATCH_DEFAULT,
		HUGEPIN_WATCH_CALLER,
		HUGEPIN_WATCH_NONE,
	};

	model.real_memory = choose(3) == 1;
	model.watch = model.real_memory ? real_watches[choose(HP_COUNT(real_watches))] :
					  HUGEPIN_WATCH_CALLER;
	memory_create();
	model.device = choose_limit();
	if (!model.device.regions)
		model.device.regions = MOST_PINS / CACHES;
	model.max_length = choose_byte_limit();
	if (choose(4) == 1)
		model.budget = choose_limit();
	if (choose(8) == 1)
		model.allocation_fault = choose_fault(15);
}

/* Whether a call that can only run out of memory succeeded. */
static bool was_created(int err)
{
	EXPECT(!err || (err == -ENOMEM && model.allocation_failed));
	return !err;
}

static bool create_cache(void)
{
	struct hugepin_backend backend = model_backend(model.cache_count);
	struct cache *cache = &model.caches[model.cache_count];
	struct amount limit = choose_limit();
	struct hugepin_rcache_attr attr = {
		.size = sizeof(attr),
		.backend = &backend,
		.watch = model.watch,
		.max_bytes = limit.bytes,
		.max_regions = limit.regions,
		.budget = budget,
	};

	if (!was_created(CALL(hugepin_rcache_create(&attr, &cache->real))))
		return false;
	cache->limit = limit;
	cache->caching = model.watch != HUGEPIN_WATCH_NONE &&
			 !read_stats(model.cache_count).watch_error;
	model.cache_count++;
	return true;
}

static bool create_all(void)
{
	if ((model.budget.bytes || model.budget.regions) &&
	    !was_created(CALL(hugepin_budget_create(model.budget.bytes,
						    model.budget.regions, &budget))))
		return false;
	return create_cache() && (choose(4) != 1 || create_cache());
}

static void destroy_all(void)
{
	model.meddling.count = 0;
	put_down_to(0);
	pool_destroy();
	while (model.cache_count)
		EXPECT(CALL(hugepin_rcache_destroy(
			       model.caches[--model.cache_count].real)) == 0);
	EXPECT(model.pin_count == 0);
	EXPECT(CALL(hugepin_budget_destroy(budget)) == 0);
	budget = NULL;
	memory_destroy();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	become_driver(true);
	enter_model();
	memset(&model, 0, offsetof(struct model, holds));
	model.step = 1;
	input_start(data, size);
	choose_settings();
	if (create_all()) {
		finish_step();
		while (input_remains() && model.step < MOST_STEPS)
			take_step();
	}
	destroy_all();
	become_driver(false);
	leave_model();
	return 0;
}
