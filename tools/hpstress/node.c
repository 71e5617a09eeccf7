/* Picks one rank of each node, which follows its hugepages and its energy. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <hugepin.h>

#include "tools/hpstress/energy.h"
#include "tools/hpstress/job.h"
#include "tools/hpstress/node.h"
#include "tools/hpstress/table.h"
#include "tools/stats/report.h"

/* The pages of one size. A count that was never read is NaN. */
struct page_counts {
	double total, least_available;
};

static bool reader;
static char host[MPI_MAX_PROCESSOR_NAME];
static struct hugepin_system *system_view;
static struct hugepin_system_info info = { .size = sizeof(info) };
static struct page_counts *counts;

static bool is_first_on_node(void)
{
	MPI_Comm node;
	int rank;

	MPI_Comm_split_type(job.all, MPI_COMM_TYPE_SHARED, job.rank, MPI_INFO_NULL,
			    &node);
	MPI_Comm_rank(node, &rank);
	MPI_Comm_free(&node);
	return rank == 0;
}

static void open_hugepages(const char *sysroot)
{
	struct hugepin_system_attr attr = { .size = sizeof(attr), .sysroot = sysroot };

	if (hugepin_system_open(&attr, &system_view) ||
	    hugepin_system_get_info(system_view, &info)) {
		if (sysroot)
			job_fail(JOB_ERROR, "--sysroot: %s", hugepin_last_error());
		return;
	}
	counts = job_need(calloc(info.page_size_count + 1, sizeof(*counts)));
	for (size_t i = 0; i < info.page_size_count; i++)
		counts[i] = (struct page_counts){ NAN, NAN };
}

void node_open(const char *sysroot)
{
	int length;

	reader = is_first_on_node();
	if (!reader)
		return;
	if (MPI_Get_processor_name(host, &length) || !host[0])
		(void)snprintf(host, sizeof(host), "unknown");
	open_hugepages(sysroot);
	energy_open(sysroot);
	node_sample();
}

void node_sample(void)
{
	for (size_t i = 0; i < info.page_size_count; i++) {
		struct hugepin_pages pages = { .size = sizeof(pages) };

		if (hugepin_system_get_pages(system_view, info.page_sizes[i],
					     HUGEPIN_ALL_NODES, &pages))
			continue;
		counts[i].total = (double)pages.total;
		counts[i].least_available =
			fmin(counts[i].least_available, (double)pages.available);
	}
	energy_sample();
}

/* Takes over @subject and @value. */
static void add_figure(json_t *rows, const char *figure, json_t *subject, json_t *value)
{
	row_append(rows, json_pack("{so si ss so? so?}", "node", report_text(host), //
				   "rank", job.rank, "figure", figure, "of", subject,
				   "value", value));
}

static void add_hugepages(json_t *rows, json_t *size, struct page_counts pages)
{
	add_figure(rows, "hugepages_total", json_incref(size), row_count(pages.total));
	add_figure(rows, "hugepages_least_available", size,
		   row_count(pages.least_available));
}

static void add_energy(json_t *rows)
{
	json_t *sockets = energy_close();

	/* With no socket, one row still says that there is no figure. */
	for (size_t i = 0; i == 0 || i < json_array_size(sockets); i++) {
		const json_t *socket = json_array_get(sockets, i);

		add_figure(rows, "energy_joules",
			   json_incref(json_object_get(socket, "socket")),
			   json_incref(json_object_get(socket, "joules")));
	}
	json_decref(sockets);
}

json_t *node_close(void)
{
	json_t *rows = job_need(json_array());

	if (!reader)
		return rows;
	for (size_t i = 0; i < info.page_size_count; i++)
		add_hugepages(rows,
			      json_sprintf("%llukB",
					   (unsigned long long)info.page_sizes[i] / 1024),
			      counts[i]);
	if (!info.page_size_count)
		add_hugepages(rows, NULL, (struct page_counts){ NAN, NAN });
	add_energy(rows);
	free(counts);
	hugepin_system_close(system_view);
	return rows;
}
