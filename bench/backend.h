/* The backend under every contender. Its counts prove that a row did what it says. */
#pragma once

#include "bench/bench.h"

/* Does nothing if @real_bytes is 0. Otherwise pins, and so many bytes must be allowed. */
struct hugepin_backend backend_open(size_t real_bytes);

/* For the whole process. Pins on two threads at once may be counted as one. */
struct backend_counts {
	uint64_t pins, unpins, bytes;
};

struct backend_counts backend_counts(void);
