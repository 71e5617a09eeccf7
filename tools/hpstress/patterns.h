/* The communication patterns: what each one sends, and what must then have arrived. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

/* One round of a pattern, as one rank of its group sees it. */
struct round {
	MPI_Comm group;
	MPI_Win window; /* one for all groups, in which this one begins at window_base */
	int window_base;
	MPI_Aint window_offset; /* of the buffer in it; alike throughout a group */
	int rank, ranks, root, bytes;
	unsigned char *send, *receive;
	int *counts, *displacements; /* by rank, filled by the pattern's plan() */
};

enum { SUM_OF_ALL = -1 }; /* every rank's data, added as 32-bit words */

/* The part of a send buffer that one slice of the receive buffer must equal. */
struct origin {
	int rank; /* in the group, or SUM_OF_ALL */
	size_t offset, length;
};

enum { SLICE_PER_RANK = -1 };

enum pattern_window { WINDOW_NONE, WINDOW_ON_SEND, WINDOW_ON_RECEIVE };

struct pattern {
	const char *name;
	void (*run)(const struct round *round);
	struct origin (*origin)(const struct round *round, int slice);
	void (*plan)(const struct round *round); /* untimed, or NULL */
	int send_slices, receive_slices; /* each of round->bytes; or SLICE_PER_RANK */
	int throughput; /* messages that count towards MB/s, or 0 if it has none */
	enum pattern_window window;
	bool pair; /* it takes exactly two ranks */
	bool round_trip; /* its time is half of what rank 0 measures */
	bool neighbours; /* it waits on neighbours, not on the whole group */
	bool words; /* it takes only whole 32-bit words */
};

enum { PATTERN_COUNT = 14, ALL_PATTERNS = (1 << PATTERN_COUNT) - 1 };

extern const struct pattern patterns[PATTERN_COUNT];

/* An index into patterns[], or -1. Case, '-' and '_' do not matter. */
int pattern_find(const char *name);

bool pattern_takes(const struct pattern *pattern, int ranks, int bytes);

/* Resolves SLICE_PER_RANK. */
int pattern_slices(int slices, int ranks);
