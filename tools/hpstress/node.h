/* Figures that belong to a whole node. Only its lowest rank reads them. */
#pragma once

#include <jansson.h>

/* Collective. A @sysroot that cannot be read goes to job_fail(). */
void node_open(const char *sysroot);

/* Takes a reading. */
void node_sample(void);

/* Returns this rank's rows for job_gather(): one for each figure of its node, or none. */
json_t *node_close(void);
