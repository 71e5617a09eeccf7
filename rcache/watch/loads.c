/* Knows when an object may have been loaded whose imports are not yet redirected. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "common/process.h"
#include "rcache/watch/internal.h"
#include "rcache/watch/object.h"

enum { LONGEST_DLOPEN_NS = 1000 * 1000 * 1000 };

/*
 * Nothing tells us when a dlopen() ends. Objects are searched again until the thread that
 * made all the recent calls comes by, or they are long past. @loads is raised last and
 * read first; it equals @loads_seen when nothing is left to do. A child inherits these
 * with the objects, but not the lock.
 */
static atomic_uint loads = 1, loads_seen;
static _Atomic uint64_t last_load_ns;
static HP_FAST_TLS unsigned own_first_load, own_last_load; /* an unbroken run */
static atomic_bool gave_up; /* on a load that may have been slow, rather than over */

/* No search starts during a fork(): the child would inherit the loader's lock. */
struct searches {
	pthread_mutex_t lock;
	atomic_uint forks;
};

static void *_Atomic searches_slot;

/* What the latest search saw, under the lock. */
static unsigned long long objects_seen;

void hp_loads_before_load(void)
{
	static HP_FAST_TLS volatile bool reading_clock;
	unsigned load;

	/* An interposer of the clock may itself call dlopen(). */
	if (!reading_clock) {
		reading_clock = true;
		last_load_ns = hp_now_ns();
		reading_clock = false;
	}
	load = ++loads;
	if (own_last_load != load - 1)
		own_first_load = load;
	own_last_load = load;
	hp_log_raise_activity();
}

/* A symbol may be wanted from an object that arrived after the last search. */
void hp_loads_before_lookup(void)
{
	if (gave_up) {
		loads++;
		hp_log_raise_activity();
	}
}

void hp_loads_before_fork(void)
{
	struct searches *searches = searches_slot;

	pthread_mutex_lock(&searches->lock);
	searches->forks++;
	pthread_mutex_unlock(&searches->lock);
}

void hp_loads_after_fork(void)
{
	struct searches *searches = searches_slot;

	searches->forks--;
}

bool hp_watch_needs_refresh(void)
{
	return loads != loads_seen;
}

static void search(void)
{
	struct hp_redirect_result result;
	unsigned load;
	bool finished;

	load = loads;
	finished = !last_load_ns ||
		   (own_last_load == load && own_first_load <= loads_seen + 1);
	if (!finished && hp_now_ns() - last_load_ns > LONGEST_DLOPEN_NS) {
		gave_up = true;
		finished = true;
	}
	result = hp_intercept_objects(&objects_seen);
	if (result.changed) {
		/* The newcomer may have made any of these calls already. */
		hp_alone_end(false);
		hp_log_report(HP_EVERYWHERE);
	}
	if (finished && !result.loading)
		loads_seen = load;
}

bool hp_watch_refresh(void)
{
	struct searches *searches = searches_slot;
	bool possible;

	if (!hp_watch_needs_refresh())
		return true;
	pthread_mutex_lock(&searches->lock);
	possible = !searches->forks;
	if (possible)
		search();
	pthread_mutex_unlock(&searches->lock);
	return possible;
}

int hp_loads_start(bool search_anew)
{
	struct searches *searches = hp_process_state(&searches_slot, sizeof(*searches));

	if (!searches)
		return -ENOMEM;
	hp_watch_refresh();
	/* Not every load since the last search need have gone through a wrapper. */
	pthread_mutex_lock(&searches->lock);
	if (search_anew)
		objects_seen = 0;
	pthread_mutex_unlock(&searches->lock);
	hp_loads_before_load();
	hp_watch_refresh();
	return 0;
}

static bool came_with_the_program(void)
{
	const struct link_map *ours = hp_object_at(&loads);
	void *program = dlopen(NULL, RTLD_LAZY);

	/* An object that dlopen() is still loading is not yet in the program's scope. */
	return ours && program &&
	       (ours == program ||
		hp_object_at(dlsym(program, "hugepin_version")) == ours);
}

void hp_watch_prepare(void)
{
	struct hp_cursor unused;

	if (came_with_the_program() && hp_watch_subscribe(&unused))
		hp_intercept_start();
	dlerror();
}
