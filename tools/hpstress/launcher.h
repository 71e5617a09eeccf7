/* What started this process. */
#pragma once

#include <stdbool.h>

/* "mpirun", "srun", "none" or "unknown". Ask before MPI_Init, which adds to the clues. */
const char *launcher_name(void);

/* Whether what this process writes to stderr ends up on a terminal. */
bool launcher_has_terminal(void);
