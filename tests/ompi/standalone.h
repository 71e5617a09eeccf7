/* Open MPI's rcache and mpool frameworks in a plain process, with our components. */
#pragma once

#include "ompi/opal.h"

/* Sets an MCA parameter. Call it before standalone_open(). */
void standalone_set(const char *parameter, const char *value);

/* Starts threads that only sleep, as a rank's helpers do. Returns false if it cannot. */
bool standalone_start_sleepers(int count);

/* Opens both frameworks in MPI_Init()'s order. Returns an OPAL status. */
int standalone_open(void);

/* Closes them in MPI_Finalize()'s order. */
void standalone_close(void);
