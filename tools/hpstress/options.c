/* Parses and checks the command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hugepin.h>

#include "tools/hpstress/job.h"
#include "tools/hpstress/options.h"
#include "tools/hpstress/patterns.h"

enum { MAX_THREADS = 256, MAX_ROUNDS = 1000000000 };

const char *const memory_names[] = { "malloc", "mpi", "pool", NULL };
const char *const buffers_names[] = { "reused", "freed", "remapped", NULL };

enum {
	OPTION_WARMUP = UCHAR_MAX + 1,
	OPTION_MIN_RANKS,
	OPTION_MULTI,
	OPTION_THREADS,
	OPTION_SEED,
	OPTION_CSV,
	OPTION_JSON,
	OPTION_BASELINE,
	OPTION_SAVE_BASELINE,
	OPTION_SYSROOT,
	OPTION_PROGRESS,
};

static const char short_options[] = ":p:s:r:t:m:b:uhV";
static const struct option long_options[] = {
	{ "patterns", required_argument, NULL, 'p' },
	{ "sizes", required_argument, NULL, 's' },
	{ "repetitions", required_argument, NULL, 'r' },
	{ "warmup", required_argument, NULL, OPTION_WARMUP },
	{ "time-limit", required_argument, NULL, 't' },
	{ "min-ranks", required_argument, NULL, OPTION_MIN_RANKS },
	{ "multi", no_argument, NULL, OPTION_MULTI },
	{ "threads", required_argument, NULL, OPTION_THREADS },
	{ "memory", required_argument, NULL, 'm' },
	{ "buffers", required_argument, NULL, 'b' },
	{ "unaligned", no_argument, NULL, 'u' },
	{ "seed", required_argument, NULL, OPTION_SEED },
	{ "csv", required_argument, NULL, OPTION_CSV },
	{ "json", required_argument, NULL, OPTION_JSON },
	{ "baseline", required_argument, NULL, OPTION_BASELINE },
	{ "save-baseline", required_argument, NULL, OPTION_SAVE_BASELINE },
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
	{ "progress", no_argument, NULL, OPTION_PROGRESS },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

void options_print_help(void)
{
	puts("Usage: mpirun -n RANKS hpstress [OPTION]... [PATTERN]...\n"
	     "Time MPI communication patterns, and verify every byte that they carry.\n\n"
	     "  -p, --patterns LIST       which patterns to run (all)\n"
	     "  -s, --sizes LIST          sizes, and ranges that double (0..4M)\n"
	     "  -r, --repetitions N       timed rounds (1000, fewer for large sizes)\n"
	     "      --warmup N            untimed rounds before them (2)\n"
	     "  -t, --time-limit TIME     fit the run into a time such as 30, 5m or 2h\n"
	     "      --min-ranks N         the smallest group (2)\n"
	     "      --multi               run as many groups at once as fit\n"
	     "      --threads N           run each pattern on N threads of each rank\n"
	     "  -m, --memory SOURCE       malloc, mpi (MPI_Alloc_mem) or pool (malloc)\n"
	     "  -b, --buffers LIFE        reused, freed or remapped each round (reused)\n"
	     "  -u, --unaligned           start buffers at a new odd place each round\n"
	     "      --seed N              replay the data of an earlier run\n"
	     "      --csv FILE            write the timings as CSV\n"
	     "      --json FILE           write every figure as JSON\n"
	     "      --save-baseline FILE  save the samples\n"
	     "      --baseline FILE       compare with saved samples\n"
	     "      --sysroot DIR         read node figures from DIR/sys\n"
	     "      --progress            show progress even without a terminal\n"
	     "  -h, --help                print this help\n"
	     "  -V, --version             print the version\n\n"
	     "Patterns:");
	for (int i = 0; i < PATTERN_COUNT; i++)
		printf("%s%s", i % 7 ? " " : i ? "\n  " : "  ", patterns[i].name);
	puts("\n\nExit status: 0 if every byte was right, 1 for wrong data, 2 for an error.");
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

static uint64_t parse_number(const char *option, const char *text, uint64_t least,
			     uint64_t most)
{
	unsigned long long number;
	char *end;

	errno = 0;
	number = strtoull(text, &end, strcasestr(text, "0x") ? 16 : 10);
	if (!errno && end != text && !*end && !strchr(text, '-') && number >= least &&
	    number <= most)
		return number;
	job_fail(JOB_ERROR, "--%s: '%s' is not a whole number from %llu to %llu", option,
		 text, (unsigned long long)least, (unsigned long long)most);
	return least;
}

static double parse_duration(char *text)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "", 1 },   { "ms", 1e-3 }, { "s", 1 },	 { "sec", 1 },
		      { "m", 60 }, { "min", 60 },  { "h", 3600 } };
	char *unit;
	double number = strtod(text, &unit);

	for (size_t i = 0; i < sizeof(units) / sizeof(units[0]); i++) {
		if (number > 0 && isfinite(number * units[i].seconds) &&
		    strcasecmp(trim(unit), units[i].name) == 0)
			return number * units[i].seconds;
	}
	job_fail(JOB_ERROR, "--time-limit: '%s' is not a time such as 30, 5m or 2h",
		 text);
	return 0;
}

/* Of three names. The start of one will do: "reuse", "free" and "remap" all work. */
static int parse_choice(const char *option, const char *text, const char *const *names)
{
	int matches = 0, choice = 0;

	for (int i = 0; names[i]; i++) {
		if (strncasecmp(text, names[i], strlen(text)) == 0) {
			matches++;
			choice = i;
		}
	}
	if (matches != 1)
		job_fail(JOB_ERROR, "--%s: '%s' is not %s, %s or %s", option, text,
			 names[0], names[1], names[2]);
	return choice;
}

static void add_pattern(struct plan *plan, char *name)
{
	int index = pattern_find(name);

	if (index >= 0)
		plan->patterns |= 1u << index;
	else if (strcasecmp(name, "all") == 0)
		plan->patterns = ALL_PATTERNS;
	else
		job_fail(JOB_ERROR, "'%s' is not a pattern; --help lists them", name);
}

static int parse_size(const char *text)
{
	uint64_t bytes;

	if (hugepin_parse_size(text, &bytes) == 0 && bytes <= INT_MAX)
		return (int)bytes;
	job_fail(JOB_ERROR, "--sizes: '%s' is not a size below 2G, such as 512 or 4M",
		 text);
	return 0;
}

static void add_size(struct plan *plan, int bytes)
{
	for (int i = 0; i < plan->size_count; i++) {
		if (plan->sizes[i] == bytes)
			return;
	}
	if (plan->size_count < MAX_SIZES)
		plan->sizes[plan->size_count++] = bytes;
	else
		job_fail(JOB_ERROR, "--sizes: there are more than %d", MAX_SIZES);
}

/* Cuts "A..B", "A-B" or "A:B" after A and returns B. A lone size is its own end. */
static char *split_range(char *text)
{
	char *dots = strstr(text, "..");
	char *separator = dots ? dots : strpbrk(text, "-:");

	if (!separator || separator == text)
		return text;
	*separator = '\0';
	return separator + (dots ? 2 : 1);
}

static void add_size_range(struct plan *plan, char *text)
{
	const char *end = split_range(text);
	int first = parse_size(text), last = parse_size(end);

	if (first > last)
		job_fail(JOB_ERROR, "--sizes: the range from %s to %s runs backwards",
			 text, end);
	for (int64_t bytes = first; bytes < last; bytes = bytes ? 2 * bytes : 1)
		add_size(plan, (int)bytes);
	add_size(plan, last);
}

static void parse_list(struct plan *plan, const char *option, const char *list,
		       void (*add)(struct plan *plan, char *item))
{
	char *copy = strdupa(list), *item;
	bool empty = true;

	while ((item = strsep(&copy, ",\n"))) {
		item = trim(item);
		if (*item) {
			add(plan, item);
			empty = false;
		}
	}
	if (empty)
		job_fail(JOB_ERROR, "--%s: the list is empty", option);
}

/* Applies an option whose value, unlike a path, may have white space around it. */
static void set_in_plan(struct plan *plan, int option, const char *value)
{
	char *copy = strdupa(value), *text = trim(copy);

	switch (option) {
	case 'p':
		parse_list(plan, "patterns", text, add_pattern);
		break;
	case 's':
		parse_list(plan, "sizes", text, add_size_range);
		break;
	case 'r':
		plan->repetitions = (int)parse_number("repetitions", text, 1, MAX_ROUNDS);
		break;
	case OPTION_WARMUP:
		plan->warmup = (int)parse_number("warmup", text, 0, MAX_ROUNDS);
		break;
	case 't':
		plan->time_limit = parse_duration(text);
		break;
	case OPTION_MIN_RANKS:
		plan->min_ranks = (int)parse_number("min-ranks", text, 1, INT_MAX);
		break;
	case OPTION_THREADS:
		plan->threads = (int)parse_number("threads", text, 1, MAX_THREADS);
		break;
	case 'm':
		plan->memory =
			(enum memory_source)parse_choice("memory", text, memory_names);
		break;
	case 'b':
		plan->buffers =
			(enum buffer_life)parse_choice("buffers", text, buffers_names);
		break;
	default:
		plan->seed = parse_number("seed", text, 0, UINT64_MAX);
	}
}

static void reject(int option, const char *word)
{
	if (option == ':')
		job_fail(JOB_ERROR, "%s needs a value", word);
	else if (optopt > 0 && optopt <= UCHAR_MAX && !strchr(short_options, optopt))
		job_fail(JOB_ERROR, "bad option '-%c'; --help lists the options", optopt);
	else
		job_fail(JOB_ERROR, "bad option '%s'; --help lists the options", word);
}

static void set_option(struct options *options, int option, const char *word)
{
	switch (option) {
	case OPTION_MULTI:
		options->plan.multi = true;
		break;
	case 'u':
		options->plan.unaligned = true;
		break;
	case OPTION_CSV:
		options->csv = optarg;
		break;
	case OPTION_JSON:
		options->json = optarg;
		break;
	case OPTION_BASELINE:
		options->baseline = optarg;
		break;
	case OPTION_SAVE_BASELINE:
		options->save_baseline = optarg;
		break;
	case OPTION_SYSROOT:
		options->sysroot = optarg;
		break;
	case OPTION_PROGRESS:
		options->progress = true;
		break;
	case 'h':
		options->help = true;
		break;
	case 'V':
		options->version = true;
		break;
	case ':':
	case '?':
		reject(option, word);
		break;
	default:
		set_in_plan(&options->plan, option, optarg);
	}
}

void options_parse(int argc, char **argv, struct options *options)
{
	struct plan *plan = &options->plan;
	int option;

	memset(options, 0, sizeof(*options));
	plan->seed = (uint32_t)(uint64_t)(job_clock() * 1e9);
	plan->warmup = 2;
	plan->threads = 1;
	while ((option = getopt_long(argc, argv, short_options, long_options, NULL)) >= 0)
		set_option(options, option, argv[optind - 1]);
	for (int i = optind; i < argc; i++)
		set_in_plan(plan, 'p', argv[i]);
	if (!plan->patterns)
		plan->patterns = ALL_PATTERNS;
	if (!plan->size_count)
		set_in_plan(plan, 's', "0..4M");
	if (plan->buffers == BUFFERS_REMAPPED && plan->memory != MEMORY_MALLOC)
		job_fail(JOB_ERROR,
			 "--buffers remapped would replace pages that a pool owns; "
			 "with --memory %s, use --buffers freed",
			 memory_names[plan->memory]);
}
