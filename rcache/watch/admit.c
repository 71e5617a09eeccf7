/*
 * Decides whether a range may be cached, and has the kernel watch it. Mappings are
 * watched whole: watching a part would split them, which breaks mremap() and transparent
 * hugepages.
 */
#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/process.h"
#include "rcache/watch/internal.h"

enum { KNOWN_MAPPINGS = 256, FEWEST_BETWEEN_COUNTS = 1024, ATTEMPTS = 3 };

/*
 * Without the query, finding a mapping means reading every line before it. Each search
 * earns a few lines, so that the cost of a miss does not grow with the process.
 */
enum { LINES_PER_SEARCH = 512, MOST_LINES_OWED = 1 << 18 };

/* @lock guards all of it. No lock of a cache's is held with it. */
struct admission {
	pthread_mutex_t lock;
	struct hp_cursor cursor;
	struct hp_probation probation;
	struct hp_mapping program;

	/* Ranges known to be watched, for kernels on which finding a mapping is slow. */
	struct hp_range known[KNOWN_MAPPINGS];
	size_t known_count, next_victim;
	size_t lines_owed;

	/* A watched mapping merges with no new neighbour, so watching can use them up. */
	long until_count;
	bool out_of_mappings;
};

static void *_Atomic admission_slot;

int hp_admit_start(void)
{
	struct admission *state = hp_process_state(&admission_slot, sizeof(*state));

	if (!state)
		return -ENOMEM;
	*state = (struct admission){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .until_count = FEWEST_BETWEEN_COUNTS };
	hp_watch_subscribe(&state->cursor);
	return hp_mappings_find(hp_monitor_query(), getauxval(AT_PHDR), &state->program);
}

void hp_admit_stop(void)
{
	struct admission *state = admission_slot;

	hp_grace_abandon(&state->probation.grace);
}

/* Returns whether any of @range was known. */
static bool forget(struct admission *state, struct hp_range range)
{
	size_t count = state->known_count;

	for (size_t i = count; i-- > 0;) {
		if (hp_range_overlaps(state->known[i], range))
			state->known[i] = state->known[--state->known_count];
	}
	return state->known_count != count;
}

static void note_event(void *context, struct hp_range range, enum hp_event event)
{
	struct admission *state = context;

	if (event == HP_PAGES_GOING)
		hp_probation_add(&state->probation, range);
	if (event == HP_PAGES_GONE || hp_range_equals(range, HP_EVERYWHERE))
		forget(state, range);
}

static const struct hp_range *find_known(const struct admission *state, uintptr_t address)
{
	for (size_t i = 0; i < state->known_count; i++) {
		if (hp_range_overlaps(state->known[i], hp_range_at(address, 1)))
			return &state->known[i];
	}
	return NULL;
}

/*
 * Other parts of a mapping may be replaced between finding and watching it, so at first
 * only the caller's pages are known. Found again around those, it is watched throughout.
 */
static void remember(struct admission *state, struct hp_range mapping,
		     struct hp_range pages)
{
	struct hp_range range = { pages.first, MIN(pages.last, mapping.last) };

	if (forget(state, mapping))
		range = mapping;
	if (state->known_count < KNOWN_MAPPINGS)
		state->known[state->known_count++] = range;
	else
		state->known[state->next_victim++ % KNOWN_MAPPINGS] = range;
}

/* Others can truncate or punch a file, with no event; but not a running program's. */
static bool is_ours_alone(const struct admission *state, const struct hp_mapping *mapping)
{
	bool is_program = mapping->device == state->program.device &&
			  mapping->inode == state->program.inode;

	/* An unreadable mapping may stand in for a device's memory. */
	return mapping->readable && !mapping->shared &&
	       (mapping->anonymous || is_program);
}

static bool have_mappings_to_spare(struct admission *state)
{
	if (--state->until_count < 0) {
		long spare = hp_mappings_to_spare();

		state->out_of_mappings = spare <= 0;
		state->until_count = MAX(spare / 2, FEWEST_BETWEEN_COUNTS);
	}
	return !state->out_of_mappings;
}

/*
 * brk() extends only a mapping that is not watched, and otherwise starts one that never
 * merges with the rest. So the heap's last page is left out, unless it is needed.
 */
static struct hp_range part_to_watch(struct hp_range mapping, struct hp_range pages)
{
	size_t page_size = (size_t)getpagesize();

	if (pages.last < mapping.last &&
	    hp_round_up((uintptr_t)sbrk(0), page_size) == mapping.last + 1)
		mapping.last -= page_size;
	return mapping;
}

static enum hp_verdict find_mapping(struct admission *state, uintptr_t address,
				    struct hp_mapping *mapping)
{
	state->lines_owed -= MIN(state->lines_owed, LINES_PER_SEARCH);
	if (state->lines_owed > MOST_LINES_OWED)
		return HP_DEFERRED;
	if (hp_mappings_find(hp_monitor_query(), address, mapping) == 0) {
		state->lines_owed += mapping->lines_before;
		return is_ours_alone(state, mapping) ? HP_CACHEABLE : HP_SHARED;
	}
	/* The text in /proc can skip a mapping while its neighbours change. */
	return msync((void *)address, 1, MS_ASYNC) < 0 && errno == ENOMEM ? HP_UNMAPPED :
									    HP_REFUSED;
}

/* Watches the mapping at the start of @pages, and says how far that reaches. */
static enum hp_verdict watch_first(struct admission *state, struct hp_range pages,
				   uintptr_t *reach)
{
	const struct hp_range *known = find_known(state, pages.first);
	struct hp_mapping mapping;
	enum hp_verdict verdict;
	int err;

	if (known) {
		*reach = known->last;
		/* Older kernels let another userfaultfd unregister it. */
		return hp_uffd_register(hp_monitor_uffd(), *known) ? HP_REFUSED :
								     HP_CACHEABLE;
	}
	verdict = find_mapping(state, pages.first, &mapping);
	if (verdict)
		return verdict;
	if (!have_mappings_to_spare(state))
		return HP_REFUSED;
	mapping.range = part_to_watch(mapping.range, pages);
	*reach = mapping.range.last;
	err = hp_uffd_register(hp_monitor_uffd(), mapping.range);
	if (err)
		return mapping.anonymous ? HP_REFUSED : HP_SHARED;
	if (hp_monitor_query() < 0)
		remember(state, mapping.range, pages);
	else
		hp_unwatch_expect(mapping.range);
	return HP_CACHEABLE;
}

static enum hp_verdict watch_all(struct admission *state, struct hp_range pages)
{
	unsigned attempts = 0;

	for (;;) {
		uintptr_t reach = 0;
		enum hp_verdict verdict = watch_first(state, pages, &reach);

		/* A refusal may be due to a neighbour that changed in the meantime. */
		if (verdict == HP_REFUSED && ++attempts < ATTEMPTS)
			continue;
		if (verdict || reach >= pages.last)
			return verdict;
		pages.first = reach + 1;
	}
}

enum hp_verdict hp_watch_admit(struct hp_range pages)
{
	struct admission *state = admission_slot;
	enum hp_verdict verdict;
	bool on_probation;

	pthread_mutex_lock(&state->lock);
	hp_watch_read(&state->cursor, note_event, state);
	on_probation = hp_probation_holds(&state->probation, pages);
	/* Second: registering waits for the lock that a discard in progress holds. */
	verdict = watch_all(state, pages);
	pthread_mutex_unlock(&state->lock);
	return !verdict && on_probation ? HP_CHANGING : verdict;
}
