/* MPI_Alltoall on hugepage buffers, with any MPI. The MPI library does the pinning. */
#include <stdio.h>

#include <mpi.h>

#include "example.h"
#include "pattern.h"

enum { SLICE = 512 * 1024 };

int main(int argc, char **argv)
{
	struct hugepin_mpool_info info = { .size = sizeof(info) };
	struct hugepin_mpool *pool;
	int rank, ranks, wrong = 0;
	void *outgoing, *incoming;
	size_t me, peers;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	me = (size_t)rank;
	peers = (size_t)ranks;

	pool = must_create_pool(NULL, 0);
	must_hugepin(hugepin_mpool_alloc(pool, peers * SLICE, 0, &outgoing));
	must_hugepin(hugepin_mpool_alloc(pool, peers * SLICE, 0, &incoming));
	must_hugepin(hugepin_mpool_query(pool, outgoing, &info));

	for (size_t peer = 0; peer < peers; peer++)
		pattern_fill((char *)outgoing + peer * SLICE, SLICE, me * peers + peer);
	MPI_Alltoall(outgoing, SLICE, MPI_BYTE, incoming, SLICE, MPI_BYTE,
		     MPI_COMM_WORLD);
	for (size_t peer = 0; peer < peers; peer++)
		wrong += !pattern_matches((char *)incoming + peer * SLICE, SLICE,
					  peer * peers + me);

	MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks on %s: %d slices wrong\n", ranks,
		       hugepin_backing_name(info.backing), wrong);

	must_hugepin(hugepin_mpool_destroy(pool));
	MPI_Finalize();
	return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
