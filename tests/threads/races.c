/* Hits against everything that takes a region away. */
#include <errno.h>

#include "rcache/rcache.h"
#include "tests/threads/stress.h"

enum { THREADS = 3, PAGES = 8, ROUNDS = 4000 };

/* A thread holds or pins one region and unpins another, and a mailbox holds one. */
#define ROOM_FOR(threads) (2 * ((threads) + 1) + MAILBOXES)

#define CALLER .attr.watch = HUGEPIN_WATCH_CALLER

static struct hugepin_rcache_stats race(struct stress *stress, disturb_fn *disturb)
{
	struct hugepin_rcache_stats stats;

	stress_begin(stress);
	stress_run(stress, THREADS, disturb, ROUNDS);
	stats = cache_stats(stress->caches[0]);
	stress_end(stress);
	return stats;
}

TEST(hits_race_with_eviction)
{
	struct stress stress = { CALLER, .page_count = PAGES };

	ck_assert_uint_gt(race(&stress, evict_one).evictions, 0);
}

TEST(hits_race_with_invalidation)
{
	struct stress stress = { CALLER, .page_count = PAGES };

	ck_assert_uint_gt(race(&stress, invalidate_page).invalidations, 0);
}

TEST(hits_race_with_real_unmaps)
{
	struct stress stress = { .page_count = PAGES, .cache_count = 2 };
	struct hugepin_rcache_stats stats = race(&stress, remap_page);

	if (stats.watch_error)
		SKIP("userfaultfd is not available");
	ck_assert_uint_gt(stats.invalidations, 0);
}

TEST(hits_race_with_the_end_of_a_stable_range)
{
	struct stress stress = { .attr.watch = HUGEPIN_WATCH_NONE, .page_count = PAGES };

	ck_assert_uint_gt(race(&stress, churn_stable).invalidations, 0);
}

TEST(hits_race_with_chunk_removal)
{
	struct stress stress = { CALLER, .page_count = PAGES };

	stress_begin(&stress);
	stress_run(&stress, THREADS, churn_chunk, ROUNDS);
	ck_assert_int_ne(hp_rcache_remove_chunk(stress.caches[0], stress.memory), -EBUSY);
	stress_end(&stress);
}

TEST(any_thread_may_put)
{
	struct stress stress = { CALLER, .page_count = PAGES, .pass_on = true };

	ck_assert_uint_gt(race(&stress, disturb_somehow).evictions, 0);
}

TEST(threads_evict_for_each_other_at_a_limit)
{
	struct stress stress = { CALLER, .attr.max_regions = ROOM_FOR(THREADS),
				 .fake.max_pins = ROOM_FOR(THREADS), .page_count = 64,
				 .pass_on = true };

	ck_assert_uint_eq(race(&stress, disturb_somehow).pin_failures, 0);
}

/* The tables of holds are replaced by longer ones while others count them. */
TEST(tables_grow_under_way)
{
	struct stress stress = { CALLER, .page_count = 4096, .pass_on = true };

	stress_begin(&stress);
	while (cache_stats(stress.caches[0]).pinned_regions < 1100)
		stress_run(&stress, THREADS, invalidate_page, ROUNDS / 4);
	stress_end(&stress);
}

LOOP_TEST(sixty_four_threads, 2)
{
	struct stress stress = {
		.attr.watch = _i ? HUGEPIN_WATCH_DEFAULT : HUGEPIN_WATCH_CALLER,
		.attr.max_regions = ROOM_FOR(64),
		.page_count = 512,
		.pass_on = true,
	};

	stress_begin(&stress);
	stress_run(&stress, 64, _i ? remap_page : disturb_somehow, 64);
	stress_end(&stress);
}

/* A cache comes, takes room from the others, and goes while they look for donors. */
static void visit_budget(struct stress *stress, uint64_t random)
{
	struct hugepin_rcache *cache;

	if (random % 16) {
		disturb_somehow(stress, random >> 4);
		return;
	}
	cache = fake_cache(&stress->fake, stress->attr);
	checked_put(stress_get(stress, cache, 0, 1));
	REQUIRE(hugepin_rcache_destroy(cache) == 0);
}

TEST(caches_share_a_budget)
{
	struct stress stress = { CALLER, .fake.max_pins = ROOM_FOR(THREADS),
				 .page_count = 32, .cache_count = MOST_CACHES,
				 .pass_on = true };

	ck_assert_int_eq(hugepin_budget_create(0, ROOM_FOR(THREADS), &stress.attr.budget),
			 0);
	ck_assert_uint_gt(race(&stress, visit_budget).evictions, 0);
	ck_assert_int_eq(hugepin_budget_destroy(stress.attr.budget), 0);
}
