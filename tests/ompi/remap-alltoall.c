/*
 * Alltoall on buffers that get fresh pages before every round, from an mmap system call
 * that bypasses libc, as some runtimes and allocators make it. Prints how many slices
 * arrived wrong, and fails if any did.
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "tests/ompi/raw-mmap.h"

enum { ROUNDS = 4, SLICE = 256 * 1024 };

static char *fresh_pages(char *at, size_t length)
{
	char *pages = raw_mmap(at, length);

	if (pages == MAP_FAILED) {
		perror("mmap");
		MPI_Abort(MPI_COMM_WORLD, 2);
	}
	return pages;
}

static int filling(int round, int from, int to)
{
	return 1 + (round * 64 + from * 8 + to) % 255;
}

int main(int argc, char **argv)
{
	static char expected[SLICE];
	char *sent = NULL, *received = NULL;
	int rank, ranks, wrong = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	for (int round = 0; round < ROUNDS; round++) {
		sent = fresh_pages(sent, (size_t)ranks * SLICE);
		received = fresh_pages(received, (size_t)ranks * SLICE);
		for (int peer = 0; peer < ranks; peer++)
			memset(sent + (size_t)peer * SLICE, filling(round, rank, peer),
			       SLICE);

		MPI_Alltoall(sent, SLICE, MPI_BYTE, received, SLICE, MPI_BYTE,
			     MPI_COMM_WORLD);

		for (int peer = 0; peer < ranks; peer++) {
			memset(expected, filling(round, peer, rank), SLICE);
			wrong += memcmp(received + (size_t)peer * SLICE, expected,
					SLICE) != 0;
		}
	}

	MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d of %d slices wrong\n", wrong, ROUNDS * ranks * ranks);
	MPI_Finalize();
	return wrong != 0;
}
