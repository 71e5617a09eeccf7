/*
 * Ranges whose discard was announced but may not have happened yet. A pin taken in that
 * gap would be stale with no further event, so they are not cached for a grace period.
 */

#include "common/process.h"
#include "rcache/watch/internal.h"

/* Reviews read /proc. They are spaced to take a twentieth of the time. */
enum { REVIEW_SPACING = 20, LONGEST_SPACING_NS = 50 * 1000 * 1000 };

static uintptr_t distance(struct hp_range a, struct hp_range b)
{
	if (hp_range_overlaps(a, b))
		return 0;
	return a.first > b.last ? a.first - b.last : b.first - a.last;
}

void hp_probation_add(struct hp_probation *probation, struct hp_range range)
{
	struct hp_range_set *set = &probation->fresh;
	struct hp_range *nearest = set->ranges;

	for (size_t i = 1; i < set->count; i++) {
		if (distance(set->ranges[i], range) < distance(*nearest, range))
			nearest = &set->ranges[i];
	}
	if (set->count == HP_PROBATION_RANGES ||
	    (set->count && !distance(*nearest, range)))
		*nearest = hp_range_hull(*nearest, range);
	else
		set->ranges[set->count++] = range;
}

static bool set_overlaps(const struct hp_range_set *set, struct hp_range range)
{
	for (size_t i = 0; i < set->count; i++) {
		if (hp_range_overlaps(set->ranges[i], range))
			return true;
	}
	return false;
}

static bool overlaps(const struct hp_probation *probation, struct hp_range range)
{
	return set_overlaps(&probation->waiting, range) ||
	       set_overlaps(&probation->fresh, range);
}

static void end_if_over(struct hp_probation *probation)
{
	if (probation->waiting.count && hp_grace_is_over(&probation->grace))
		probation->waiting.count = 0;
}

static void review(struct hp_probation *probation)
{
	end_if_over(probation);
	if (probation->waiting.count || !probation->fresh.count ||
	    hp_grace_begin(&probation->grace) < 0)
		return;
	probation->waiting = probation->fresh;
	probation->fresh.count = 0;
	end_if_over(probation);
}

bool hp_probation_holds(struct hp_probation *probation, struct hp_range range)
{
	uint64_t start;

	if (!overlaps(probation, range))
		return false;
	start = hp_now_ns();
	if (start < probation->next_review_ns)
		return true;
	review(probation);
	probation->next_review_ns =
		start + MIN((hp_now_ns() - start) * REVIEW_SPACING, LONGEST_SPACING_NS);
	return overlaps(probation, range);
}
