/* Parses and checks the command line. */
#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "tools/hpinfo/options.h"

/* Sums of a request and a usage then cannot wrap. */
#define LARGEST_REQUEST (UINT64_C(1) << 60)

enum {
	OPTION_SYSROOT = 256,
	OPTION_PAGE_SIZE,
	OPTION_NODE,
	OPTION_MOUNT,
	OPTION_NO_PIN,
	OPTION_PROBE,
	OPTION_SECTION, /* and one more for each further section */
};

static const char usage[] =
	"Usage:\n"
	" hpinfo [options]\n"
	" hpinfo --check SIZE [--probe] [options]\n"
	" hpinfo --probe [SIZE] [options]\n"
	"\n"
	"Say how many hugepages this process can really get, and what limits it.\n"
	"\n"
	"Sections (all, unless some are named):\n"
	"     --mounts          hugetlbfs mounts\n"
	"     --pools           hugepages by size and NUMA node\n"
	"     --cgroups         cgroup limits\n"
	"     --devices         RDMA devices\n"
	"     --process         locked memory, transparent hugepages, the watch\n"
	"     --room            what this process can get\n"
	"\n"
	"Questions (exit status: 0 yes, 1 no, 2 error):\n"
	" -c, --check SIZE      can SIZE (such as 4G) be had and pinned? If not, why?\n"
	"     --probe [SIZE]    really allocate and pin SIZE (or one page), and time it\n"
	"     --page-size SIZE  in pages of this size\n"
	"     --node N          on this NUMA node\n"
	"     --mount DIR       from this hugetlbfs mount\n"
	"     --no-pin          without pinning\n"
	"\n"
	"Options:\n"
	" -o, --output LIST     print these columns; +LIST adds to the usual ones\n"
	" -b, --bytes           print sizes in bytes\n"
	" -n, --noheadings      print no headings\n"
	" -r, --raw             separate columns by one space\n"
	" -J, --json            print JSON\n"
	"     --sysroot DIR     read the proc/ and sys/ that were saved in DIR\n"
	" -h, --help            print this help\n"
	" -V, --version         print the version\n";

static const char letters[] = ":c:o:bnrJhV";
static const struct option long_options[] = {
	{ "mounts", no_argument, NULL, OPTION_SECTION + MOUNTS },
	{ "pools", no_argument, NULL, OPTION_SECTION + POOLS },
	{ "cgroups", no_argument, NULL, OPTION_SECTION + CGROUPS },
	{ "devices", no_argument, NULL, OPTION_SECTION + DEVICES },
	{ "process", no_argument, NULL, OPTION_SECTION + PROCESS },
	{ "room", no_argument, NULL, OPTION_SECTION + ROOM },
	{ "check", required_argument, NULL, 'c' },
	{ "probe", optional_argument, NULL, OPTION_PROBE },
	{ "page-size", required_argument, NULL, OPTION_PAGE_SIZE },
	{ "node", required_argument, NULL, OPTION_NODE },
	{ "mount", required_argument, NULL, OPTION_MOUNT },
	{ "no-pin", no_argument, NULL, OPTION_NO_PIN },
	{ "output", required_argument, NULL, 'o' },
	{ "bytes", no_argument, NULL, 'b' },
	{ "noheadings", no_argument, NULL, 'n' },
	{ "raw", no_argument, NULL, 'r' },
	{ "json", no_argument, NULL, 'J' },
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ NULL, 0, NULL, 0 },
};

static void print_help(void)
{
	fputs(usage, stdout);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		section_print_help(&sections[i]);
	puts("\nSee hpinfo(1).");
}

static uint64_t parse_size(const char *option, const char *text)
{
	uint64_t bytes;

	if (hugepin_parse_size(text, &bytes))
		die("%s: %s", option, hugepin_last_error());
	if (bytes == 0 || bytes > LARGEST_REQUEST)
		die("%s: '%s' is not between 1 byte and 1E", option, text);
	return bytes;
}

static void set_request_size(struct request *request, const char *option,
			     const char *text)
{
	uint64_t bytes = parse_size(option, text);

	if (request->bytes && request->bytes != bytes)
		die("%s: '%s' is a second size; give one", option, text);
	request->bytes = bytes;
}

static uint64_t parse_page_size(const char *text)
{
	uint64_t bytes = parse_size("--page-size", text);

	if (bytes < 4096 || (bytes & (bytes - 1)))
		die("--page-size: '%s' is not a page size such as 2M or 1G", text);
	return bytes;
}

static int parse_node(const char *text)
{
	char *end;
	long node = strtol(text, &end, 10);

	if (end == text || end[strspn(end, " \t\r\n")] || node < 0 || node >= INT_MAX)
		die("--node: '%s' is not a node's number", text);
	return (int)node;
}

/* As the mount table would spell it, but without a look at the disk, which may hang. */
static char *parse_mount(const char *text)
{
	char *here = *text == '/' ? NULL : get_current_dir_name();
	char *whole = format("%s/%s", here ? here : "", text), *rest;
	char *path = need_memory(calloc(strlen(whole) + 2, 1)), *end = path;

	if (!*text)
		die("--mount: the path is empty");
	for (const char *name = strtok_r(whole, "/", &rest); name;
	     name = strtok_r(NULL, "/", &rest)) {
		if (strcmp(name, "..") == 0 && end > path)
			*(end = strrchr(path, '/')) = '\0';
		else if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
			end = stpcpy(stpcpy(end, "/"), name);
	}
	*path = '/';
	if (end == path)
		path[1] = '\0';
	free(whole);
	free(here);
	return path;
}

static void take_request_option(struct options *options, int option)
{
	struct request *request = &options->request;

	options->request_options = true;
	if (option == OPTION_PAGE_SIZE) {
		request->page_size = parse_page_size(optarg);
	} else if (option == OPTION_NODE) {
		request->node = parse_node(optarg);
	} else if (option == OPTION_MOUNT) {
		free(options->mount);
		request->mount = options->mount = parse_mount(optarg);
	} else {
		request->unpinned = true;
	}
}

static void take_option(struct options *options, int option)
{
	switch (option) {
	case 'c':
		options->check = true;
		set_request_size(&options->request, "--check", optarg);
		break;
	case OPTION_PROBE:
		options->probe = true;
		if (optarg)
			set_request_size(&options->request, "--probe", optarg);
		break;
	case OPTION_PAGE_SIZE:
	case OPTION_NODE:
	case OPTION_MOUNT:
	case OPTION_NO_PIN:
		take_request_option(options, option);
		break;
	case 'o':
		options->style.columns = optarg;
		break;
	case 'b':
		options->style.bytes = true;
		break;
	case 'n':
		options->style.no_headings = true;
		break;
	case 'r':
		options->style.raw = true;
		break;
	case 'J':
		options->json = true;
		break;
	case OPTION_SYSROOT:
		options->sysroot = optarg;
		break;
	case 'h':
		print_help();
		exit(exit_status(EXIT_YES));
	case 'V':
		printf("hpinfo (libhugepin) %s\n", hugepin_version());
		exit(exit_status(EXIT_YES));
	default:
		options->sections |= 1U << (option - OPTION_SECTION);
	}
}

/* getopt's own messages would echo the argument to the terminal as it is. */
static void refuse_option(int option, const char *argument)
{
	if (option == ':')
		die("%s needs a value; see hpinfo --help", argument);
	if (optopt > 0 && optopt < OPTION_SYSROOT && strncmp(argument, "--", 2) != 0)
		die("unknown option -%c; see hpinfo --help", optopt);
	die("unknown or ambiguous option %s; see hpinfo --help", argument);
}

/* -o alone means the first section that has all of those columns. */
static void match_columns(struct options *options)
{
	char *unknown = NULL;

	if (options->sections & (options->sections - 1))
		die("--output takes one section at a time");
	for (unsigned i = 0; i < SECTION_COUNT; i++) {
		if (options->sections && options->sections != 1U << i)
			continue;
		unknown = section_lacks(&sections[i], options->style.columns);
		if (!unknown) {
			options->sections = 1U << i;
			return;
		}
		if (options->sections)
			die("--%s has no column '%s'; see hpinfo --help", sections[i].key,
			    unknown);
		free(unknown);
	}
	die("no section has the columns '%s'; see hpinfo --help", options->style.columns);
}

void options_parse(int argc, char **argv, struct options *options)
{
	int option;

	*options = (struct options){ .request.node = HUGEPIN_ALL_NODES };
	while ((option = getopt_long(argc, argv, letters, long_options, NULL)) >= 0) {
		if (option == '?' || option == ':')
			refuse_option(option, argv[optind - 1]);
		take_option(options, option);
	}
	if (optind < argc && options->probe)
		set_request_size(&options->request, "--probe", argv[optind++]);
	if (optind < argc)
		die("unexpected argument '%s'; see hpinfo --help", argv[optind]);

	if (options->check || options->probe) {
		if (options->sections || options->style.columns)
			die("--check and --probe take no section and no --output");
		if (options->probe && options->sysroot)
			die("--probe tries this machine, and cannot be used with --sysroot");
	} else if (options->request_options) {
		die("--page-size, --node, --mount and --no-pin need --check or --probe");
	} else if (options->style.columns) {
		match_columns(options);
	}
}
