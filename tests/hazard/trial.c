/* One trial: gets through the subject, and a look through the witness after each. */
#include <dlfcn.h>
#include <unistd.h>

#include "tests/hazard/hazard.h"
#include "tests/hazard/witness.h"

/* A discarded range may stay uncached for a while, but not for this many milliseconds. */
enum { PATIENCE = 5000 };

static const struct way *way;
static const struct column *column;
static const struct subject *subject;
static struct hugepin_backend witness;
static struct hugepin_rcache *cache;
static _Atomic bool always_cached;
static bool went_stale;
static _Thread_local unsigned pins;
static _Thread_local uint64_t last_mark;

static void open_ours(const struct hugepin_backend *backend, enum hugepin_watch watch)
{
	struct hugepin_rcache_attr attr = { .size = sizeof(attr),
					    .backend = backend,
					    .watch = watch };

	if (hugepin_rcache_create(&attr, &cache) < 0)
		unmet(__FILE__, __LINE__, hugepin_last_error());
}

static void *get_ours(char *address, size_t length, void **handle)
{
	struct hugepin_region *region;

	if (hugepin_rcache_get(cache, address, length, WITNESS_ACCESS, &region) < 0)
		return NULL;
	*handle = hugepin_region_handle(region);
	return region;
}

static void put_ours(void *region)
{
	hugepin_rcache_put(cache, region);
}

/* Every subject's pins are counted alike, and given the rights that the witness needs. */
static int count_pin(void *context, void *address, size_t length, unsigned access,
		     void **handle)
{
	pins++;
	return witness.pin(context, address, length, access | WITNESS_ACCESS, handle);
}

void announce(char *buffer)
{
	if (column->invalidates)
		hugepin_rcache_invalidate(cache, buffer, BUFFER_SIZE);
}

void touch(char *address, size_t length)
{
	void *handle;
	void *region = subject->get(address, length, &handle);

	if (region)
		subject->put(region);
}

static void note_stale(void)
{
	/* Such a way has the process to itself, and may have much left to do. */
	if (way->run)
		_exit(OUTCOME_STALE);
	went_stale = true;
}

/* Returns whether the get was a hit. It comes first, to leave a race the least time. */
static bool look(char *buffer)
{
	unsigned pins_before = pins;
	void *handle;
	void *region = subject->get(buffer, BUFFER_SIZE, &handle);

	require(region != NULL);
	last_mark = mark_pages(buffer, BUFFER_SIZE);
	if (!witness_sees_mark(handle, buffer, BUFFER_SIZE, last_mark))
		note_stale();
	subject->put(region);
	return pins == pins_before;
}

void verify(char *buffer)
{
	look(buffer);
	announce(buffer);
}

static bool is_hit(char *buffer)
{
	unsigned pins_before = pins;

	touch(buffer, BUFFER_SIZE);
	return pins == pins_before;
}

void prime(char *buffer)
{
	bool must_cache = column->watch != HUGEPIN_WATCH_NONE &&
			  !(way->flags & WAY_UNWATCHABLE) && always_cached;
	bool hit = look(buffer) || is_hit(buffer);

	for (int waited = 0; !hit && must_cache && waited < PATIENCE; waited++) {
		usleep(1000);
		touch(buffer, BUFFER_SIZE);
		hit = is_hit(buffer);
	}
	if (!hit)
		always_cached = false;
	announce(buffer);
}

bool was_replaced(const char *buffer)
{
	return !pages_have_mark(buffer, BUFFER_SIZE, last_mark);
}

static void replace_once(void)
{
	char *buffer = way->place ? way->place() : place_private();

	prime(buffer);
	way->replace(buffer);
	require(was_replaced(buffer) == !(way->flags & WAY_HARMLESS));
	verify(buffer);
}

void open_subject(const struct way *first, const struct column *given_column)
{
	static const struct subject ours = { hugepin_version, open_ours, get_ours,
					     put_ours };
	struct hugepin_backend backend;

	column = given_column;
	if (first->before_cache)
		first->before_cache();

	subject = &ours;
	if (column->module)
		subject = find_symbol(open_module(column->module, RTLD_NOW), "subject");
	witness = witness_open();
	backend = witness;
	backend.pin = count_pin;
	/* Or a way that forks would find every cache emptied. */
	backend.flags |= HUGEPIN_BACKEND_FORK_SAFE;
	subject->open(&backend, column->watch);
}

enum outcome run_trial(const struct way *given_way)
{
	way = given_way;
	always_cached = true;
	went_stale = false;
	if (way->run)
		way->run();
	else
		replace_once();
	if (cache)
		hugepin_rcache_flush(cache);
	if (went_stale)
		return OUTCOME_STALE;
	return always_cached ? OUTCOME_FRESH : OUTCOME_UNCACHED;
}
