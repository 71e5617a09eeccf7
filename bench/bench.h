/*
 * hpbench's vocabulary. A row is one piece of work at one load. Each contender does it
 * once a round, in a new process, so that no hook, thread or heap of one touches another.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <hugepin.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum cache_kind {
	CACHE_NONE, /* pins for each use */
	CACHE_HUGEPIN,
	CACHE_UCX,
	CACHE_GRDMA,
	CACHE_FENCE, /* a get is the bare fence, and nothing else */
};

enum memory_kind { MEMORY_PLAIN, MEMORY_STABLE, MEMORY_POOL, MEMORY_HUGETLB_POOL };

struct contender {
	const char *name;
	enum cache_kind cache;
	enum hugepin_watch watch; /* for UCX, HUGEPIN_WATCH_CALLER turns its hooks off */
	enum memory_kind memory;
	const char *environment[5]; /* NAME=VALUE settings of its process */
	const char *allocator_symbol; /* there only if its allocator was preloaded */
	const char *command[4]; /* for rows that time a program */
};

/* What @count and @size stand for is up to each piece of work. */
struct load {
	const char *label;
	size_t count, size;
	unsigned threads; /* that work; 0 is 1 */
	unsigned idle_threads; /* that have used the cache once, and sleep */
	bool tenfold; /* ten times the load before it */
};

/* One sample to take. */
struct job {
	const struct contender *contender;
	struct load load;
	uint64_t seed;
	double window; /* how long to repeat the work, in nanoseconds */
	bool quick;
};

/* Each is met or missed by our median. "The peer" is the row's first. */
enum target_kind {
	TARGET_NONE,
	TARGET_FASTER, /* the peer takes at least this many times as long */
	TARGET_WITHIN, /* at most this many times the peer's figure */
	TARGET_ABOVE, /* at most this much more than the peer's figure */
	TARGET_AT_MOST,
	TARGET_GROWTH, /* a tenfold load: at most this many times the figure before */
};

struct target {
	enum target_kind kind;
	double value;
};

/* A side's list ends with NULL. */
enum { MAX_SIDE = 5, MAX_LOADS = 5 };

/* Rows that differ only in their load. In every unit, less is better. */
struct family {
	const char *name, *about;
	const char *unit; /* NULL: nanoseconds */
	double (*measure)(const struct job *job);
	const struct contender *ours[MAX_SIDE], *peers[MAX_SIDE];
	struct target target;
	struct load loads[MAX_LOADS];
	bool exact; /* the figure is a count, so one round is enough */
	bool on_request; /* too long for a full run; a count is its seconds */
};

struct row {
	char name[64]; /* family/label */
	const struct family *family;
	const struct load *load;
};

/* Steps through the rows, starting from a zeroed @row. False after the last. */
bool row_next(struct row *row);

/* Ours, and then the peers. NULL after the last. */
const struct contender *row_contender(const struct row *row, size_t index);
size_t row_our_count(const struct row *row);
const char *row_unit(const struct row *row);

struct settings {
	unsigned rounds, window_ms;
	uint64_t seed;
	bool quick;
};
