/* Words the answer to --check, and the advice for a machine with no hugepages. */
#include <stdio.h>

#include "tools/hpinfo/hpinfo.h"
#include "tools/stats/text.h"

static json_t *verdict_json(const struct request *request, const struct verdict *verdict)
{
	json_t *limits = need_memory(json_array());

	for (size_t i = 0; i < verdict->count; i++) {
		const struct limit *limit = &verdict->limits[i];

		json_array_append_new(
			limits, need_memory(json_pack(
					"{ss so so so}", "name", limit->name, "room",
					json_count(limit->room), "description",
					json_text(limit->description), "command",
					json_text(limit->command))));
	}
	return need_memory(json_pack(
		"{sb so so so so so}", "ok", verdict_is_yes(verdict), "size",
		json_count(verdict->bytes), "page_size", json_count(verdict->page_size),
		"node",
		request->node == HUGEPIN_ALL_NODES ? json_null() :
						     json_integer(request->node),
		"on_demand", json_count(verdict->on_demand), "limits", limits));
}

static void print_limit(const char *label, const struct limit *limit)
{
	char *description = need_memory(text_printable(limit->description));

	printf("%s: %s\n", label, description);
	if (limit->command)
		printf("  %s\n", limit->command);
	free(description);
}

void report_check(const struct request *request, const struct verdict *verdict,
		  json_t *document)
{
	bool yes = verdict_is_yes(verdict);

	if (document) {
		json_object_set_new(document, "check", verdict_json(request, verdict));
		return;
	}
	printf("%s: %s of %s pages is wanted, and there is room for %s\n",
	       yes ? "yes" : "no", human(verdict->bytes).text,
	       human(verdict->page_size).text, human(verdict->limits[0].room).text);
	print_limit("tightest limit", &verdict->limits[0]);
	for (size_t i = 1; i < verdict->count && verdict->limits[i].room < verdict->bytes;
	     i++)
		print_limit("also too low", &verdict->limits[i]);
	if (yes && verdict->on_demand)
		printf("note: %s of it depends on overcommit, which the kernel does not promise\n",
		       human(verdict->on_demand).text);
}

static bool has_hugepages(const struct machine *machine)
{
	struct hugepin_pages pages = { .size = sizeof(pages) };

	for (size_t i = 0; i < machine->info.page_size_count; i++) {
		if (hugepin_system_get_pages(machine->system, machine->info.page_sizes[i],
					     HUGEPIN_ALL_NODES, &pages) ||
		    pages.total || pages.overcommit)
			return true;
	}
	return false;
}

static char *advise(const struct machine *machine)
{
	struct request request = { .bytes = 1 << 30,
				   .page_size = machine->info.default_page_size,
				   .node = HUGEPIN_ALL_NODES,
				   .unpinned = true };
	struct verdict verdict;
	const char *command;
	char *advice;

	if (!machine->info.page_size_count)
		return format(
			"There are no hugepages: /proc and /sys show no support for them.\n"
			"They need a kernel with CONFIG_HUGETLBFS.");
	verdict_reach(machine, &request, &verdict);
	command = verdict.limits[0].command;
	advice = format(
		"There are no hugepages on this machine. To set aside %s until the next "
		"boot:\n  %s\nTo keep them, add to the kernel's command line: "
		"hugepagesz=%s hugepages=%llu",
		human(verdict.bytes).text, command ? command : "",
		human(verdict.page_size).text,
		(unsigned long long)(verdict.bytes / verdict.page_size));
	verdict_free(&verdict);
	return advice;
}

void report_advice(const struct machine *machine, json_t *document)
{
	char *advice = has_hugepages(machine) ? NULL : advise(machine);

	if (document)
		json_object_set_new(document, "advice", json_text(advice));
	else if (advice)
		printf("\n%s\n", advice);
	free(advice);
}
