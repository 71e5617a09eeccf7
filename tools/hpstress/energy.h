/* The energy that each socket uses, from the kernel's powercap counters. */
#pragma once

#include <jansson.h>

/* Only the process that calls this reads any counter. All calls are the main thread's. */
void energy_open(const char *sysroot);

/* Must come at least once for each lap of a counter, which takes minutes. */
void energy_sample(void);

/* Returns an array of { socket, joules } for the time since energy_open(). */
json_t *energy_close(void);
