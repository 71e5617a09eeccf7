/*
 * A way replaces a buffer's pages. A subject is a cache. A trial tries one way, by one
 * route, on one subject.
 */
#pragma once

#include <hugepin.h>

#include "tests/hazard/system.h"

#define BUFFER_SIZE (4 * page)

enum outcome {
	OUTCOME_FRESH = 10, /* the buffer was cached, and never stale */
	OUTCOME_UNCACHED, /* it was pinned for each use */
	OUTCOME_STALE,
	OUTCOME_BROKEN, /* the trial crashed, hung, or could not do its work */
};

/* A process has one cache, so the calls name none. */
struct subject {
	const char *(*version)(void);
	void (*open)(const struct hugepin_backend *backend, enum hugepin_watch watch);
	/* Returns the region, or NULL. */
	void *(*get)(char *address, size_t length, void **handle);
	void (*put)(void *region);
};

enum {
	WAY_ROUTED = 1 << 0, /* it makes its calls by each route in turn */
	WAY_UNWATCHABLE = 1 << 1, /* no cache has to keep this memory pinned */
	WAY_HARMLESS = 1 << 2, /* the kernel leaves pinned pages where they are */
	WAY_RACE = 1 << 3, /* only the fence is sure to win it when libc is passed by */
	WAY_UNSEEN = 1 << 4, /* a known limit; if routed, only by assembly */
	WAY_HOOKED = 1 << 5, /* but not a limit of HUGEPIN_WATCH_HOOKS */
	WAY_LASTING = 1 << 6, /* its @replace leaves the process unfit for more */
};

/*
 * Either @replace, which is given a buffer from @place (by default a mapping of its own)
 * once that is cached, or @run, which calls prime() and verify() itself.
 */
struct way {
	const char *name;
	unsigned flags;
	void (*replace)(char *buffer);
	char *(*place)(void);
	void (*run)(void);
	void (*before_cache)(void);
	const struct need *need;
	const char *preload; /* the soname of an allocator to run on */
};

/* Each list ends with a way that has no name. */
extern const struct way unmap_ways[], remap_ways[], discard_ways[], silent_ways[];
extern const struct way heap_ways[], shared_ways[], hugetlb_ways[], race_ways[];
extern const struct way harmless_ways[];

/* A subject with its settings: a column of the table. */
struct column {
	const char *name;
	enum hugepin_watch watch;
	bool invalidates; /* the trial keeps its side of HUGEPIN_WATCH_CALLER */
	const char *module; /* where the subject is, if it is not this library */
};

/* Once in a process, with its first way. */
void open_subject(const struct way *first, const struct column *column);
enum outcome run_trial(const struct way *way);

/* With @alone, in a process of its own; otherwise in one that the column shares. */
enum outcome try_way(const struct way *way, enum route by, const struct column *column,
		     bool alone);

/* Marks the buffer, gets it, and fails the trial if the witness sees anything else. */
void verify(char *buffer);

/* Verifies until the buffer is cached. */
void prime(char *buffer);

/* Whether some page has lost the mark that this thread wrote last. */
bool was_replaced(const char *buffer);

/* A get and a put that may fail, as the pages may be changing. */
void touch(char *address, size_t length);

/* Does what a caller owes HUGEPIN_WATCH_CALLER, and nothing in the other columns. */
void announce(char *buffer);

/* Shared by several lists of ways. */
char *place_private(void);
char *place_thp(void);
char *place_on_two_mappings(void);
char *place_in_bss(void);
void unmap_and_map(char *buffer);
void map_over(char *buffer);
void move_onto(char *buffer);
void discard(char *buffer);
void guard(char *buffer);
void cover(char *buffer);
void in_thread(void (*action)(char *), char *buffer);
