/* What a run reports. Only rank 0 calls these; a failure goes to job_fail(). */
#pragma once

#include <jansson.h>

#include "tools/hpstress/measure.h"

/* Checks the output paths and loads the baseline, before anything is run. */
void results_open(const struct options *chosen);

void results_print_header(const char *launcher);
void results_print_phase(const struct phase *phase);
void results_add(const struct phase *phase, int bytes,
		 const struct measurement *measured);

/* Prints the gathered rows, and writes the files. */
void results_finish(json_t *profile, json_t *nodes, int cases_not_run);

void results_close(void);
