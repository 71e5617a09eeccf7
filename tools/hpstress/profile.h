/* Where each rank's time went in each phase, beside what its registration cache did. */
#pragma once

#include <jansson.h>

#include "tools/hpstress/counters.h"
#include "tools/hpstress/measure.h"

struct profile {
	struct time_use use;
	struct cache_counters at_start;
	double most_pinned;
};

struct profile profile_start(void);
void profile_add(struct profile *profile, const struct measurement *measured);

/* This rank's row for the phase called @name, which ends now. */
json_t *profile_row(const struct profile *profile, const char *name);

void profile_print(const json_t *rows);
