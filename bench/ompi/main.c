/*
 * Compares the rcache component with grdma. Every measurement has a process of its own,
 * and the subjects take turns, so that a slow spell of the machine falls on them all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/ompi/hits.h"
#include "tools/stats/stats.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { TURNS = 5, SAMPLES_PER_TURN = 6, SAMPLES = TURNS * SAMPLES_PER_TURN };
enum { TURN_SECONDS = 60 };

/* The first is the peer. */
static const struct subject subjects[] = {
	{ "grdma", "grdma", NULL, false },
	{ "default", "hugepin", "default", false },
	{ "hooks", "hugepin", "hooks", false },
	{ "caller", "hugepin", "caller", false },
	{ "pool", "hugepin", "default", true },
};

static const struct load loads[] = {
	{ 1, 1, false },    { 16, 1, false },	{ 128, 1, false },
	{ 1024, 1, false }, { 8192, 1, false }, { 1, 1, true },
	{ 16, 1, true },    { 1024, 1, true },	{ 16, HITS_MAX_THREADS, true },
};

/* Shared with the processes that fill it. */
struct result {
	double samples[SAMPLES];
	char failure[64];
};

static void take_turn(const struct subject *subject, const struct load *load, size_t turn,
		      struct result *result)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		const char *failure;

		alarm(TURN_SECONDS);
		failure = hits_measure(subject, load,
				       result->samples + turn * SAMPLES_PER_TURN,
				       SAMPLES_PER_TURN);
		if (failure)
			snprintf(result->failure, sizeof(result->failure), "%s", failure);
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
		strcpy(result->failure, "did not finish");
}

static void print_row(const struct load *load, const struct subject *subject,
		      const struct result *result, const struct result *peer)
{
	struct stats_summary summary;
	struct stats_change change;

	printf("%7zu %7zu  %-8s  %-8s", load->regions, load->threads,
	       load->multiple ? "multiple" : "single", subject->name);
	if (*result->failure || stats_summarize(result->samples, SAMPLES, &summary) < 0) {
		printf(" n/a: %s\n", result->failure);
		return;
	}
	printf(" %9.1f %9.1f %9.1f %8zu", summary.median.value, summary.median.low,
	       summary.median.high, stats_outlier_count(&summary));
	if (result != peer && !*peer->failure &&
	    stats_compare(result->samples, SAMPLES, peer->samples, SAMPLES, &change) == 0)
		printf("  %.2fx (%.2f to %.2f)", change.ratio.value, change.ratio.low,
		       change.ratio.high);
	putchar('\n');
}

int main(int argc, char **argv)
{
	const size_t size = COUNT(subjects) * sizeof(struct result);
	struct result *results;

	if (argc > 1) {
		fprintf(stderr, "Usage: %s\nTimes the rcache component beside grdma.\n",
			argv[0]);
		return 2;
	}
	results = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		       0);
	if (results == MAP_FAILED) {
		perror("mmap");
		return 1;
	}

	printf("Nanoseconds to register and deregister a cached buffer: the median of %d\n"
	       "samples, with its 95%% interval.\n\n"
	       "regions threads  level     cache       median       low      high outliers  as fast as grdma\n",
	       SAMPLES);
	for (const struct load *load = loads; load < loads + COUNT(loads); load++) {
		fflush(stdout);
		memset(results, 0, size);
		for (size_t turn = 0; turn < TURNS; turn++) {
			for (size_t i = 0; i < COUNT(subjects); i++) {
				if (!*results[i].failure)
					take_turn(&subjects[i], load, turn, &results[i]);
			}
		}
		for (size_t i = 0; i < COUNT(subjects); i++)
			print_row(load, &subjects[i], &results[i], &results[0]);
	}
	return 0;
}
