/* The steps that an input chooses from, but for the Alltoall and the pool's. */
#include "tests/fuzz/model.h"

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

	/* Now: a put between the calls would end the step and forget its meddling. */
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

	for (size_t i = 0; i < model.stable_count; i++) {
		if (hp_range_overlaps(model.stable[i], bytes))
			expected = -EEXIST;
	}
	FOR_PAGES(page, bytes)
		page->stable++;
	err = CALL(hugepin_rcache_add_stable(model.caches[0].real, (void *)bytes.first,
					     hp_range_length(bytes)));
	EXPECT(err == expected || (err == -ENOMEM && model.allocation_failed));
	if (!err) {
		model.stable[model.stable_count++] = bytes;
		return;
	}
	FOR_PAGES(page, bytes)
		page->stable--;
}

static void remove_stable(size_t index)
{
	struct hp_range bytes = model.stable[index];

	model.stable[index] = model.stable[--model.stable_count];
	forget(0, bytes);
	EXPECT(CALL(hugepin_rcache_remove_stable(model.caches[0].real,
						 (void *)bytes.first)) == 0);
	FOR_PAGES(page, bytes)
		page->stable--;
}

static void step_stable(void)
{
	if (model.stable_count == MOST_STABLE || (model.stable_count && choose(2)))
		remove_stable(choose(model.stable_count));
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

void take_step(void)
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
