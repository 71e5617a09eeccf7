/* hpbench: measures libhugepin beside its peers. */
#include <errno.h>
#include <error.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/results.h"
#include "tools/stats/file.h"
#include "tools/stats/report.h"
#include "tools/stats/text.h"

enum {
	EXIT_USAGE = 2,
	DEFAULT_ROUNDS = 9,
	DEFAULT_WINDOW_MS = 15,
	MAX_WINDOW_MS = 600000
};

static const char usage[] =
	"Usage: hpbench [OPTION...] [ROW...]\n"
	"Measures libhugepin beside its peers. A ROW is a name (hit/64), a family (hit) or a\n"
	"pattern ('hit*'). With none, all but churn and hpstress are run.\n"
	"\n"
	"  -l, --list         list the rows\n"
	"      --json FILE    also write the results as JSON\n"
	"      --csv FILE     also write the results as CSV\n"
	"  -r, --rounds N     samples of each contender, each in a new process (9)\n"
	"  -w, --window MS    how long a sample repeats its work (15)\n"
	"  -s, --seed N       for the addresses, offsets and lengths (1)\n"
	"  -q, --quick        one short round with small loads, to see that it all runs\n"
	"      --sample NAME  print one figure of that contender, taken in this process:\n"
	"                     for a profiler\n"
	"  -h, --help         show this text\n"
	"\n"
	"A missed target is no error. The exit status is 1 if a measurement failed, and 2 for\n"
	"bad usage. No system setting is changed: a row that needs one is n/a, and says why.\n";

struct options {
	struct settings settings;
	const char *json, *csv, *sample;
	char **patterns; /* ends with NULL */
	bool list;
};

static _Noreturn void refuse(const char *problem, const char *text, int cause)
{
	error(0, cause, "%s: '%s'", problem, text_printable(text));
	exit(EXIT_USAGE);
}

static unsigned parse_number(const char *option, unsigned least, unsigned most)
{
	char *rest, problem[80];
	long long value = strtoll(optarg, &rest, 10);

	if (rest != optarg && !*rest && value >= least && value <= most)
		return (unsigned)value;
	snprintf(problem, sizeof(problem), "%s takes a number from %u to %u", option,
		 least, most);
	refuse(problem, optarg, 0);
}

static const char *parse_output(void)
{
	int err = file_check_writable(optarg);

	if (err < 0)
		refuse("cannot write", optarg, -err);
	return optarg;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "list", no_argument, NULL, 'l' },
		{ "json", required_argument, NULL, 'J' },
		{ "csv", required_argument, NULL, 'C' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "window", required_argument, NULL, 'w' },
		{ "seed", required_argument, NULL, 's' },
		{ "quick", no_argument, NULL, 'q' },
		{ "sample", required_argument, NULL, 'S' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct options options = { .settings.seed = 1 };
	struct settings *settings = &options.settings;
	int option;

	while ((option = getopt_long(argc, argv, "lr:w:s:qh", known, NULL)) != -1) {
		switch (option) {
		case 'l':
			options.list = true;
			break;
		case 'J':
			options.json = parse_output();
			break;
		case 'C':
			options.csv = parse_output();
			break;
		case 'r':
			settings->rounds = parse_number("--rounds", 1, MAX_ROUNDS);
			break;
		case 'w':
			settings->window_ms = parse_number("--window", 1, MAX_WINDOW_MS);
			break;
		case 's':
			settings->seed = parse_number("--seed", 0, UINT32_MAX);
			break;
		case 'q':
			settings->quick = true;
			break;
		case 'S':
			options.sample = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			fputs("Try 'hpbench --help'.\n", stderr);
			exit(EXIT_USAGE);
		}
	}
	if (!settings->rounds)
		settings->rounds = settings->quick ? 1 : DEFAULT_ROUNDS;
	if (!settings->window_ms)
		settings->window_ms = settings->quick ? 1 : DEFAULT_WINDOW_MS;
	options.patterns = argv + optind;
	return options;
}

static bool matches(const struct row *row, const char *pattern)
{
	return fnmatch(pattern, row->name, FNM_LEADING_DIR | FNM_CASEFOLD) == 0;
}

static void check_patterns(char **patterns)
{
	for (; *patterns; patterns++) {
		struct row row = { 0 };

		do {
			if (!row_next(&row))
				refuse("no such row (see --list)", *patterns, 0);
		} while (!matches(&row, *patterns));
	}
}

static bool next_chosen(struct row *row, const struct options *options)
{
	while (row_next(row)) {
		if (!*options->patterns && (options->list || !row->family->on_request))
			return true;
		for (char **pattern = options->patterns; *pattern; pattern++)
			if (matches(row, *pattern))
				return true;
	}
	return false;
}

static void sample_here(const struct options *options)
{
	const struct contender *contender;
	struct row row = { 0 };

	next_chosen(&row, options);
	for (size_t i = 0; (contender = row_contender(&row, i)); i++) {
		if (!strcmp(contender->name, options->sample)) {
			worker_main(&row, contender, &options->settings);
			return;
		}
	}
	refuse("the row has no such contender", options->sample, 0);
}

/* Each round has its own seed, and starts with the next contender. False on a failure. */
static bool run_row(const struct row *row, struct settings settings, json_t *document)
{
	unsigned rounds = row->family->exact ? 1 : settings.rounds;
	struct series series[MAX_CONTENDERS] = { 0 };
	size_t count = 0;
	bool sound = true;

	while (row_contender(row, count))
		count++;
	for (unsigned round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			size_t index = (round + turn) % count;
			struct series *one = &series[index];

			if (one->last.status != SAMPLE_TAKEN)
				continue;
			worker_run(row, row_contender(row, index), &settings, &one->last);
			if (one->last.status == SAMPLE_TAKEN)
				one->values[one->count++] = one->last.value;
			else
				one->count = 0;
			if (one->last.status == SAMPLE_FAILED ||
			    (one->last.status == SAMPLE_TOO_SLOW &&
			     index < row_our_count(row)))
				sound = false;
		}
		settings.seed = (settings.seed + 1) & UINT32_MAX;
	}
	results_add(document, row, series);
	return sound;
}

static bool check_written(const char *path, int err)
{
	if (err < 0)
		error(0, -err, "cannot write '%s'", text_printable(path));
	return err == 0;
}

static bool run_rows(const struct options *options)
{
	json_t *document = results_create(&options->settings);
	const json_t *results = json_object_get(document, "results");
	struct row row = { 0 };
	bool sound = true;

	table_print_heading(document);
	while (next_chosen(&row, options)) {
		sound &= run_row(&row, options->settings, document);
		table_print_row(document, &row);
	}
	table_print_totals(document);
	fflush(stdout);

	if (options->json)
		sound &= check_written(options->json,
				       report_write_json(options->json, document));
	if (options->csv)
		sound &= check_written(options->csv,
				       report_write_csv(options->csv, results));
	json_decref(document);
	return sound;
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct row row = { 0 };

	check_patterns(options.patterns);
	if (options.sample)
		sample_here(&options);
	else if (options.list)
		while (next_chosen(&row, &options))
			printf("%-26s %s\n", row.name, row.family->about);
	else if (!run_rows(&options))
		return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
