/*
 * One rank's part in a pairwise Alltoall: adjacent, unaligned slices of two buffers,
 * whose shared boundary pages once made a cache's byte count creep up until it crashed.
 */
#include "tests/fuzz/model.h"

enum { MOST_RANKS = 64, SIZE_BITS = 22 /* 4 MiB */, ROUNDS = 3, MOST_IN_FLIGHT = 16 };

struct alltoall {
	size_t ranks, rank, size, in_flight;
	uintptr_t send, receive;
	unsigned send_access, receive_access;
	bool batched;
};

static struct alltoall choose_alltoall(void)
{
	struct alltoall plan = { .ranks = 2 + choose(MOST_RANKS - 1) };
	size_t slack = choose(256), room = hp_range_length(model.space) - slack;
	size_t size = (size_t)1 << (SIZE_BITS - choose(SIZE_BITS + 1));

	plan.rank = choose(plan.ranks);
	size -= choose(2) ? choose(size + 1) : 0;
	plan.size = MIN(size, room / (2 * plan.ranks));
	plan.receive = model.space.last - slack - plan.ranks * plan.size + 1;
	plan.send = plan.receive - plan.ranks * plan.size;
	plan.send_access = (unsigned)choose(ACCESS_SETS);
	plan.receive_access = (unsigned)choose(ACCESS_SETS);
	plan.in_flight = choose(MOST_IN_FLIGHT);
	plan.batched = choose(2);
	return plan;
}

/* Returns how many gets failed. */
static unsigned exchange(const struct alltoall *plan, size_t distance)
{
	size_t to = (plan->rank + distance) % plan->ranks;
	size_t from = (plan->rank + plan->ranks - distance) % plan->ranks;
	const struct hp_range slices[] = {
		hp_range_at(plan->send + to * plan->size, plan->size),
		hp_range_at(plan->receive + from * plan->size, plan->size),
	};
	unsigned failures;

	if (plan->batched) {
		failures = !!get_many(0, slices, 2, plan->send_access);
	} else {
		failures = !!get(0, slices[0], plan->send_access);
		finish_step();
		failures += !!get(0, slices[1], plan->receive_access);
	}
	finish_step();
	return failures;
}

static uint64_t count_losses(const struct hugepin_rcache_stats *stats)
{
	return stats->evictions + stats->invalidations + stats->uncached_unwatched +
	       stats->uncached_shared + stats->uncached_refused +
	       stats->uncached_changing;
}

/* Returns whether the cache got to keep all that it pinned. */
static bool run_round(const struct alltoall *plan)
{
	struct hugepin_rcache_stats before = read_stats(0), after;
	size_t other_holds = model.hold_count;
	unsigned failures = 0;

	for (size_t distance = 1; distance <= plan->ranks; distance++) {
		failures += exchange(plan, distance);
		if (model.hold_count > other_holds + plan->in_flight)
			put_down_to(other_holds);
	}
	put_down_to(other_holds);
	after = read_stats(0);
	return !failures && count_losses(&before) == count_losses(&after);
}

void step_alltoall(void)
{
	struct alltoall plan = choose_alltoall();
	struct hugepin_region *region;
	bool settled = false;

	if (!plan.size) {
		EXPECT(CALL(hugepin_rcache_get(model.caches[0].real, (void *)plan.send, 0,
					       plan.send_access, &region)) == -EINVAL);
		return;
	}
	for (unsigned round = 0; round < ROUNDS; round++) {
		uint64_t pins = model.caches[0].pins;
		bool undisturbed = !model.meddling.count;
		bool kept = run_round(&plan);

		EXPECT(!settled || model.caches[0].pins == pins);
		settled = kept && undisturbed;
	}
}
