/* hpinfo: how many hugepages this process can really get, and what limits it. */
#include <locale.h>

#include "tools/hpinfo/options.h"

static int answer(const struct machine *machine, struct options *options,
		  json_t *document)
{
	struct verdict verdict;
	bool yes = true;

	if (!options->request.bytes)
		options->request.bytes = 1;
	verdict_reach(machine, &options->request, &verdict);
	/* An answer that rests on a file that could not be read would be a guess. */
	if (options->check && !has_complained()) {
		report_check(&options->request, &verdict, document);
		yes = verdict_is_yes(&verdict);
	}
	if (options->probe && !probe(&options->request, &verdict, document))
		yes = false;
	verdict_free(&verdict);
	return yes ? EXIT_YES : EXIT_NO;
}

static void report(const struct machine *machine, struct options *options,
		   json_t *document)
{
	unsigned chosen = options->sections ? options->sections : ~0U;
	bool first = true;

	options->style.titles = (chosen & (chosen - 1)) && !options->style.no_headings;
	for (unsigned i = 0; i < SECTION_COUNT; i++) {
		if (!(chosen & 1U << i))
			continue;
		if (!first && !document)
			putchar('\n');
		first = false;
		section_report(&sections[i], machine, &options->style, document);
	}
	if (!options->sections)
		report_advice(machine, document);
}

int main(int argc, char **argv)
{
	struct machine machine = { .info.size = sizeof(machine.info) };
	struct hugepin_system_attr attr = { .size = sizeof(attr) };
	json_t *document = NULL;
	struct options options;
	int status = EXIT_YES;

	/* Only for what the terminal can print: numbers stay the same everywhere. */
	setlocale(LC_CTYPE, "");
	options_parse(argc, argv, &options);

	machine.sysroot = attr.sysroot = options.sysroot;
	if (hugepin_system_open(&attr, &machine.system) ||
	    hugepin_system_get_info(machine.system, &machine.info))
		die("%s", hugepin_last_error());

	if (options.json)
		document = need_memory(json_object());
	if (options.check || options.probe)
		status = answer(&machine, &options, document);
	else
		report(&machine, &options, document);
	if (document)
		print_json(document);

	hugepin_system_close(machine.system);
	free(options.mount);
	return exit_status(status);
}
