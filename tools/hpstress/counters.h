/* The registration cache's counters, which its Open MPI component shows through MPI_T. */
#pragma once

/* NaN for each that this rank's MPI library does not have. */
struct cache_counters {
	double hits, misses, pinned_bytes;
};

/* Between MPI_Init and MPI_Finalize, and from the main thread only. */
void counters_open(void);
void counters_close(void);
struct cache_counters counters_read(void);
