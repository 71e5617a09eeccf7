/*
 * Spares a munmap() its wait for the monitor, which costs many times the call itself. The
 * range is unregistered, so that the kernel sends no event, and only then reported. A get
 * that admitted it earlier sees the report, and a later one registers it again.
 */
#include <errno.h>
#include <unistd.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

enum { RECENT_RANGES = 32 };

/*
 * The ranges that were watched last, so that other unmaps cost nothing. They are hints:
 * one that is missing or out of date only costs time. @busy guards them, with acquire and
 * release, and keeps the watch from stopping. A signal handler may unmap, so whoever
 * finds it set does without.
 */
struct recent {
	atomic_bool busy;
	struct hp_range ranges[RECENT_RANGES];
	size_t count, next_victim;
};

static void *_Atomic recent_slot;

static struct recent *try_lock(void)
{
	struct recent *recent = recent_slot;

	return recent && !atomic_exchange_explicit(&recent->busy, true,
						   memory_order_acquire) ?
		       recent :
		       NULL;
}

static void unlock(struct recent *recent)
{
	atomic_store_explicit(&recent->busy, false, memory_order_release);
}

static void add(struct recent *recent, struct hp_range range)
{
	if (recent->count < RECENT_RANGES)
		recent->ranges[recent->count++] = range;
	else
		recent->ranges[recent->next_victim++ % RECENT_RANGES] = range;
}

/* Returns whether any of @range was there. */
static bool cut_out(struct recent *recent, struct hp_range range)
{
	bool found = false;

	for (size_t i = recent->count; i-- > 0;) {
		struct hp_range old = recent->ranges[i];

		if (!hp_range_overlaps(old, range))
			continue;
		found = true;
		recent->ranges[i] = recent->ranges[--recent->count];
		if (old.first < range.first)
			add(recent, (struct hp_range){ old.first, range.first - 1 });
		if (old.last > range.last)
			add(recent, (struct hp_range){ range.last + 1, old.last });
	}
	return found;
}

void hp_unwatch_expect(struct hp_range mapping)
{
	struct recent *recent =
		hp_process_state(&recent_slot, sizeof(*recent)) ? try_lock() : NULL;

	if (!recent)
		return;
	cut_out(recent, mapping);
	add(recent, mapping);
	unlock(recent);
}

void hp_unwatch_before_unmap(void *address, size_t length)
{
	size_t page_size = (size_t)getpagesize();
	struct recent *recent =
		length && !((uintptr_t)address % page_size) ? try_lock() : NULL;
	struct hp_range pages;
	struct hp_mapping mapping;
	int saved = errno;

	if (!recent)
		return;
	pages = hp_range_pages(hp_range_at((uintptr_t)address, length), page_size);
	if (cut_out(recent, pages) &&
	    hp_mappings_find(hp_monitor_query(), pages.first, &mapping) == 0 &&
	    hp_range_contains(mapping.range, pages) && hp_may_unregister(&mapping)) {
		hp_uffd_unregister(hp_monitor_uffd(), pages);
		hp_log_report(pages);
	}
	unlock(recent);
	errno = saved;
}

void hp_unwatch_stop(void)
{
	struct recent *recent = NULL;

	for (unsigned round = 0; recent_slot && !(recent = try_lock()); round++)
		hp_pause(round);
	if (!recent)
		return;
	recent->count = 0;
	unlock(recent);
}
