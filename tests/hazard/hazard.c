/*
 * Tries every way to replace a buffer's pages on every kind of cache.
 *
 *   hazard [TEXT]          judge this library's modes, as TAP
 *   hazard --table [TEXT]  print what happened to them and to UCX, as Markdown
 *
 * With TEXT, only the ways or groups whose names contain it are tried.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/common.h"
#include "tests/hazard/hazard.h"
#include "tests/hazard/witness.h"

enum { CONTROL, DEFAULT, HOOKS, CALLER, NONE, UCX, COLUMN_COUNT };

static const struct column columns[COLUMN_COUNT] = {
	[CONTROL] = { "control", .watch = HUGEPIN_WATCH_CALLER },
	[DEFAULT] = { "DEFAULT", .watch = HUGEPIN_WATCH_DEFAULT },
	[HOOKS] = { "HOOKS", .watch = HUGEPIN_WATCH_HOOKS },
	[CALLER] = { "CALLER", .watch = HUGEPIN_WATCH_CALLER, .invalidates = true },
	[NONE] = { "NONE", .watch = HUGEPIN_WATCH_NONE },
	[UCX] = { "UCX", .module = "ucx-subject" },
};

static const struct group {
	const char *name;
	const struct way *ways;
} groups[] = {
	{ "Unmapping", unmap_ways },
	{ "Remapping", remap_ways },
	{ "Discarding", discard_ways },
	{ "No event from the kernel", silent_ways },
	{ "Allocators, stacks and libraries", heap_ways },
	{ "Shared and file-backed memory", shared_ways },
	{ "Hugetlb", hugetlb_ways },
	{ "Races", race_ways },
	{ "Harmless to a pin", harmless_ways },
};

static const char *const route_names[ROUTE_COUNT] = { "libc", "syscall", "asm" };

static bool enabled[COLUMN_COUNT];
static unsigned tests, failures, cases, stale_cases[COLUMN_COUNT];

static int route_count(const struct way *way)
{
	return way->flags & WAY_ROUTED ? ROUTE_COUNT : 1;
}

static void resume_trial(const char *way_name, const char *column_name)
{
	for (const struct way *way = heap_ways; way->name; way++)
		for (int column = 0; column < COLUMN_COUNT; column++)
			if (strcmp(way->name, way_name) == 0 &&
			    strcmp(columns[column].name, column_name) == 0) {
				open_subject(way, &columns[column]);
				_exit(run_trial(way));
			}
	require(!"the trial exists");
}

static bool can_load(const char *library)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		/* jemalloc is found, but has too much thread state to be loaded late. */
		bool found =
			dlopen(library, RTLD_LAZY) || strstr(dlerror(), "static TLS");

		_exit(!found);
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

/* Why the way cannot be tried here, or NULL. */
static const char *lack(const struct way *way)
{
	if (way->need && !way->need->met())
		return way->need->lack;
	if (way->preload && !can_load(way->preload))
		return "the allocator is not installed";
	return NULL;
}

static bool is_known_limit(const struct way *way, enum route by)
{
	return way->flags & WAY_UNSEEN &&
	       (by == ROUTE_ASSEMBLY || !(way->flags & WAY_ROUTED));
}

static bool is_expected(const struct way *way, enum route by, int column,
			enum outcome outcome)
{
	bool passes_libc_by = by != ROUTE_LIBC || !(way->flags & WAY_ROUTED);

	if (column == CONTROL)
		return outcome ==
		       (way->flags & WAY_HARMLESS ? OUTCOME_FRESH : OUTCOME_STALE);
	if (column == CALLER)
		return outcome == OUTCOME_FRESH;
	if (column == NONE)
		return outcome == OUTCOME_UNCACHED;
	/* A limit that is gone fails too, until the table and the manual say so. */
	if (is_known_limit(way, by) && !(column == HOOKS && way->flags & WAY_HOOKED))
		return outcome == OUTCOME_STALE;
	if (outcome == OUTCOME_STALE)
		return column == HOOKS && way->flags & WAY_RACE && passes_libc_by;
	return outcome == OUTCOME_FRESH ||
	       (outcome == OUTCOME_UNCACHED && way->flags & WAY_UNWATCHABLE);
}

static const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { "ok", "uncached", "stale", "broken" };

	return names[outcome - OUTCOME_FRESH];
}

static void report(bool passed, const char *name, const char *lacking)
{
	/* The guest is built to have everything. */
	if (lacking && in_guest())
		passed = false;
	printf("%s %u - %s%s%s\n", passed ? "ok" : "not ok", ++tests, name,
	       !lacking ? "" :
	       passed	? " # SKIP " :
			  ": ",
	       lacking ? lacking : "");
	failures += !passed;
}

/*
 * A process is dear under emulation. There the ways that leave no trace share one. The
 * others are tried only in the default mode, and by the route that hides the most.
 */
static bool shares_process(const struct way *way)
{
	return in_guest() && way->replace && !way->before_cache &&
	       !(way->flags & WAY_LASTING);
}

static bool is_abridged(const struct way *way)
{
	return in_guest() && !shares_process(way);
}

static void judge_route(const struct way *way, enum route by)
{
	bool passed = true;
	char name[160];

	for (int column = 0; column < COLUMN_COUNT; column++) {
		enum outcome outcome;

		if (!enabled[column] || (column > DEFAULT && is_abridged(way)))
			continue;
		outcome = try_way(way, by, &columns[column], !shares_process(way));
		if (!is_expected(way, by, column, outcome)) {
			printf("# %s: %s\n", columns[column].name, outcome_name(outcome));
			passed = false;
		}
	}
	snprintf(name, sizeof(name), "%s%s%s%s",
		 is_known_limit(way, by) ? "known limit, goes stale: " : "", way->name,
		 way->flags & WAY_ROUTED ? ", by " : "",
		 way->flags & WAY_ROUTED ? route_names[by] : "");
	report(passed, name, NULL);
}

static void judge(const struct way *way)
{
	const char *lacking = lack(way);
	int first = is_abridged(way) ? route_count(way) - 1 : 0;

	if (!lacking)
		for (int by = first; by < route_count(way); by++)
			judge_route(way, by);
	else if (!in_guest() || !way->need || !way->need->of_kernel)
		report(true, way->name, lacking);
}

/* The worst outcome, with the routes that had it unless all did. */
static void print_cell(const struct way *way, int column)
{
	enum outcome outcomes[ROUTE_COUNT];
	enum outcome worst = OUTCOME_FRESH;
	const char *separator = ": ";
	bool all_alike = true;

	for (int by = 0; by < route_count(way); by++) {
		outcomes[by] = try_way(way, by, &columns[column], true);
		stale_cases[column] += outcomes[by] == OUTCOME_STALE;
		all_alike &= outcomes[by] == outcomes[0];
		if (outcomes[by] > worst)
			worst = outcomes[by];
	}
	printf(" %s", outcome_name(worst));
	for (int by = 0; !all_alike && by < route_count(way); by++) {
		if (outcomes[by] != worst)
			continue;
		printf("%s%s", separator, route_names[by]);
		separator = ", ";
	}
	printf(" |");
}

static void print_row(const struct way *way)
{
	if (lack(way))
		return;
	printf("| %s | %d |", way->name, route_count(way));
	cases += (unsigned)route_count(way);
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (enabled[column])
			print_cell(way, column);
	printf("\n");
}

static void print_ucx_version(char *unused)
{
	const struct subject *ucx =
		find_symbol(open_module(columns[UCX].module, RTLD_NOW), "subject");

	(void)unused;
	printf(", beside %s", ucx->version());
}

static void print_head(void)
{
	struct utsname system;

	require(uname(&system) == 0);
	printf("Linux %.*s on %s, with %s as the witness",
	       (int)strspn(system.release, "0123456789."), system.release, system.machine,
	       witness_name());
	if (enabled[UCX])
		in_child(print_ucx_version, NULL);
	printf(":\n\n| Way | Cases |");
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (enabled[column])
			printf(" %s |", columns[column].name);
	printf("\n| --- | --- |");
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (enabled[column])
			printf(" --- |");
	printf("\n");
}

static void print_totals(void)
{
	printf("| **Stale cases** | of %u |", cases);
	for (int column = 0; column < COLUMN_COUNT; column++)
		if (enabled[column])
			printf(" **%u** |", stale_cases[column]);
	printf("\n");
}

static void for_each_way(const char *text, void (*action)(const struct way *))
{
	for (size_t i = 0; i < HP_COUNT(groups); i++)
		for (const struct way *way = groups[i].ways; way->name; way++)
			if (strstr(groups[i].name, text) || strstr(way->name, text))
				action(way);
}

int main(int argc, char **argv)
{
	bool as_table = argc > 1 && strcmp(argv[1], "--table") == 0;
	const char *text = argc > 1 + as_table ? argv[1 + as_table] : "";

	/* Unbuffered, or each child would inherit a copy of the output. */
	setvbuf(stdout, NULL, _IONBF, 0);
	if (argc == 4 && strcmp(argv[1], "--trial") == 0)
		resume_trial(argv[2], argv[3]);

	enabled[CONTROL] = enabled[DEFAULT] = true;
	enabled[HOOKS] = need_hooks.met();
	/* These two do not depend on the kernel, and emulation is slow. */
	enabled[CALLER] = enabled[NONE] = as_table || !in_guest();
	enabled[UCX] = as_table && access(module_path(columns[UCX].module), R_OK) == 0;

	if (as_table) {
		print_head();
		for_each_way(text, print_row);
		print_totals();
		return cases == 0;
	}
	for_each_way(text, judge);
	if (!enabled[HOOKS])
		report(true, "every way under HUGEPIN_WATCH_HOOKS", need_hooks.lack);
	printf("1..%u\n", tests);
	return failures > 0 || tests == 0;
}
