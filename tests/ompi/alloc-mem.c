/*
 * An unchanged MPI program that takes a buffer from MPI_Alloc_mem, with the mpool_hints
 * in its argument, and passes it round a ring. Rank 0 prints the page size that the
 * kernel reports for the buffer.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HALF = 1024 * 1024, ROUNDS = 8 };

static void print_page_size(const void *address)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	uintptr_t start = 0, end = 0;
	char line[512], *rest;

	while (smaps && fgets(line, sizeof(line), smaps)) {
		uintptr_t first = strtoul(line, &rest, 16);

		if (*rest == '-') {
			start = first;
			end = strtoul(rest + 1, NULL, 16);
		} else if (start <= (uintptr_t)address && (uintptr_t)address < end &&
			   strstr(line, "KernelPageSize:") == line) {
			fputs(line, stdout);
		}
	}
	if (smaps)
		fclose(smaps);
}

int main(int argc, char **argv)
{
	int rank, ranks, wrong = 0;
	MPI_Info info;
	char *buffer;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Info_create(&info);
	if (argc > 1)
		MPI_Info_set(info, "mpool_hints", argv[1]);
	MPI_Alloc_mem(2 * HALF, info, &buffer);
	MPI_Info_free(&info);

	for (int round = 1; round <= ROUNDS; round++) {
		int left = (rank + ranks - 1) % ranks;

		memset(buffer, round + rank, HALF);
		MPI_Sendrecv(buffer, HALF, MPI_BYTE, (rank + 1) % ranks, 0, buffer + HALF,
			     HALF, MPI_BYTE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		memset(buffer, round + left, HALF);
		wrong |= memcmp(buffer, buffer + HALF, HALF) != 0;
	}
	if (rank == 0)
		print_page_size(buffer);

	MPI_Free_mem(buffer);
	MPI_Finalize();
	return wrong;
}
