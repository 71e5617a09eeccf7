/* The fuzz target: makes caches as the input says, takes its steps, and cleans up. */
#include <string.h>

#include "tests/fuzz/model.h"

enum { MOST_STABLE = 4, MOST_STEPS = 3000 };

struct model model;

static struct hugepin_budget *budget;
static struct hp_range stable[MOST_STABLE];
static size_t stable_count;

static unsigned choose_cache(void)
{
	return (unsigned)choose(model.cache_count);
}

/* Mostly the same, so that regions meet. */
static unsigned choose_access(void)
{
	size_t choice = choose(4 * ACCESS_SETS);

	return choice < ACCESS_SETS ? (unsigned)choice : HUGEPIN_ACCESS_REMOTE_READ;
}

static struct fault choose_fault(size_t most_skipped)
{
	struct fault fault = { .skip = (unsigned)choose(most_skipped + 1) };

	fault.count = 1U << choose(4) * choose(3);
	return fault;
}

static void step_get(void)
{
	unsigned cache = choose_cache(), access = choose_access();

	get(cache, choose_bytes(), access);
}

static bool must_keep(unsigned cache, struct hp_range bytes)
{
	if (model.watch == HUGEPIN_WATCH_CALLER)
		return true;
	return model.caches[cache].caching && !count_pages(bytes, SHARED) &&
	       !model.has_discarded && !model.allocation_failed;
}

static void step_get_and_put(void)
{
	unsigned cache = choose_cache(), access = choose_access();
	struct hp_range bytes = choose_bytes();
	size_t holds;

	/* Now, as a put between the two calls would end the step and forget its meddling.
	 */
	put_down_to(MOST_HOLDS - 2);
	holds = model.hold_count;
	/* A cache that kept nothing would break no other rule. */
	if (get(cache, bytes, access) == 0 && must_keep(cache, bytes))
		EXPECT(lookup(cache, bytes, access) == 0 || model.meddled);
	finish_step();
	put_down_to(holds);
}

static void step_get_many(void)
{
	unsigned cache = choose_cache(), access = choose_access();
	struct hp_range buffers[MOST_BUFFERS];
	size_t count = choose(MOST_BUFFERS + 1);

	for (size_t i = 0; i < count; i++)
		buffers[i] = choose_bytes();
	get_many(cache, buffers, count, access);
}

static void step_lookup(void)
{
	unsigned cache = choose_cache(), access = choose_access();

	lookup(cache, choose_bytes(), access);
}

static void step_put(void)
{
	if (model.hold_count)
		put(choose(model.hold_count));
}

static void step_put_all(void)
{
	put_down_to(0);
}

/* Enough regions to make deep trees, and to outgrow the first of every table. */
static void step_scatter(void)
{
	size_t count = choose(400), stride = 1 + choose(40), page = model.recent_page;
	unsigned cache = choose_cache(), access = choose_access();
	size_t holds = model.hold_count;

	for (count = MIN(count, model.page_count); count--;) {
		page = (page + stride) % model.page_count;
		get(cache, hp_range_at(model.space.first + page * model.page_size, 1),
		    access);
		if (model.hold_count > holds)
			put(holds);
		finish_step();
	}
}

static void step_invalidate(void)
{
	unsigned cache = choose_cache();

	invalidate(cache, choose_bytes());
}

static void step_unmap(void)
{
	replace_pages(choose_bytes(), UNMAPPED);
}

static void step_remap(void)
{
	enum page_kind kind = choose(8) == 1 ? SHARED : PRIVATE;

	replace_pages(choose(8) == 1 ? model.space : choose_bytes(), kind);
}

static void step_discard(void)
{
	discard_pages(choose_bytes());
}

static size_t count_idle(unsigned cache, bool stale_too)
{
	size_t count = 0;

	FOR_PINS(pin)
		count += pin->cache == cache && !pin->holds && !pin->chunk &&
			 (stale_too || !pin->stale_since);
	return count;
}

static void step_evict(void)
{
	unsigned cache = choose_cache();
	size_t idle = count_idle(cache, true), fresh = count_idle(cache, false);
	int err = CALL(hugepin_rcache_evict(model.caches[cache].real));

	if (model.meddled)
		return;
	EXPECT(err ? err == -ENOENT && !fresh : idle);
	EXPECT(count_idle(cache, false) == fresh - !!fresh);
}

static void step_flush(void)
{
	unsigned cache = choose_cache();

	model.caches[cache].behind = false;
	CALL_VOID(hugepin_rcache_flush(model.caches[cache].real));
	EXPECT(!count_idle(cache, false));
}

static void add_stable(struct hp_range bytes)
{
	int expected = 0, err;

	for (size_t i = 0; i < stable_count; i++) {
		if (hp_range_overlaps(stable[i], bytes))
			expected = -EEXIST;
	}
	FOR_PAGES(page, bytes)
		page->stable++;
	err = CALL(hugepin_rcache_add_stable(model.caches[0].real, (void *)bytes.first,
					     hp_range_length(bytes)));
	EXPECT(err == expected || (err == -ENOMEM && model.allocation_failed));
	if (!err) {
		stable[stable_count++] = bytes;
		return;
	}
	FOR_PAGES(page, bytes)
		page->stable--;
}

static void remove_stable(size_t index)
{
	struct hp_range bytes = stable[index];

	stable[index] = stable[--stable_count];
	forget(0, bytes);
	EXPECT(CALL(hugepin_rcache_remove_stable(model.caches[0].real,
						 (void *)bytes.first)) == 0);
	FOR_PAGES(page, bytes)
		page->stable--;
}

static void step_stable(void)
{
	if (stable_count == MOST_STABLE || (stable_count && choose(2)))
		remove_stable(choose(stable_count));
	else
		add_stable(choose_bytes());
}

static void step_plan_fault(void)
{
	static const int errors[] = {
		-ENOMEM, -EAGAIN, -ENOSPC, -EFAULT, -EPERM, -EINVAL
	};

	switch (choose(3)) {
	case 0:
		model.allocation_fault = choose_fault(7);
		break;
	case 1:
		model.pin_fault = choose_fault(3);
		/* -EINVAL has the cache read /proc for hugepages, which is slow. */
		model.pin_error = errors[choose(HP_COUNT(errors) - (choose(16) != 1))];
		break;
	default:
		model.meddling = choose_fault(3);
	}
}

static void step_refused_destroy(void)
{
	if (model.hold_count)
		EXPECT(CALL(hugepin_rcache_destroy(
			       model.caches[model.holds[0].cache].real)) == -EBUSY);
}

static void take_step(void)
{
	/* The weights add up to 256. */
	static const struct {
		size_t weight;
		void (*take)(void);
	} steps[] = {
		{ 60, step_get_and_put },
		{ 26, step_get },
		{ 10, step_get_many },
		{ 10, step_lookup },
		{ 36, step_put },
		{ 6, step_put_all },
		{ 14, step_invalidate },
		{ 4, step_unmap },
		{ 16, step_remap },
		{ 4, step_discard },
		{ 6, step_evict },
		{ 2, step_flush },
		{ 6, step_stable },
		{ 14, step_plan_fault },
		{ 2, step_refused_destroy },
		{ 36, step_pool },
		{ 3, step_alltoall },
		{ 1, step_scatter },
	};
	size_t choice = choose(256), i = 0;

	while (choice >= steps[i].weight)
		choice -= steps[i++].weight;
	steps[i].take();
	finish_step();
}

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
	stable_count = 0;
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
