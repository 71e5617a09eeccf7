/* The Pallas benchmarks' twelve patterns, and one-sided Put and Get around a ring. */
#include <limits.h>
#include <stdint.h>

#include "tools/hpstress/patterns.h"
#include "tools/stats/text.h"

enum { WORD = sizeof(uint32_t), RIGHTWARDS = 0, LEFTWARDS = 1 };

static int left(const struct round *round)
{
	return (round->rank + round->ranks - 1) % round->ranks;
}

static int right(const struct round *round)
{
	return (round->rank + 1) % round->ranks;
}

static void receive_from_left(const struct round *round)
{
	MPI_Recv(round->receive, round->bytes, MPI_BYTE, left(round), RIGHTWARDS,
		 round->group, MPI_STATUS_IGNORE);
}

static void start_send_to_right(const struct round *round, MPI_Request *request)
{
	MPI_Isend(round->send, round->bytes, MPI_BYTE, right(round), RIGHTWARDS,
		  round->group, request);
}

static void ping_pong(const struct round *round)
{
	if (round->rank == 1)
		receive_from_left(round);
	MPI_Send(round->send, round->bytes, MPI_BYTE, right(round), RIGHTWARDS,
		 round->group);
	if (round->rank == 0)
		receive_from_left(round);
}

static void ping_ping(const struct round *round)
{
	MPI_Request request;

	start_send_to_right(round, &request);
	receive_from_left(round);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void sendrecv(const struct round *round)
{
	MPI_Sendrecv(round->send, round->bytes, MPI_BYTE, right(round), RIGHTWARDS,
		     round->receive, round->bytes, MPI_BYTE, left(round), RIGHTWARDS,
		     round->group, MPI_STATUS_IGNORE);
}

static void exchange(const struct round *round)
{
	MPI_Request to_right, to_left;

	start_send_to_right(round, &to_right);
	MPI_Isend(round->send + round->bytes, round->bytes, MPI_BYTE, left(round),
		  LEFTWARDS, round->group, &to_left);
	receive_from_left(round);
	MPI_Recv(round->receive + round->bytes, round->bytes, MPI_BYTE, right(round),
		 LEFTWARDS, round->group, MPI_STATUS_IGNORE);
	MPI_Wait(&to_right, MPI_STATUS_IGNORE);
	MPI_Wait(&to_left, MPI_STATUS_IGNORE);
}

static void reduce(const struct round *round)
{
	MPI_Reduce(round->send, round->receive, round->bytes / WORD, MPI_UINT32_T,
		   MPI_SUM, round->root, round->group);
}

/* Shares the words out as evenly as they go. */
static void plan_reduce_scatter(const struct round *round)
{
	int words = round->bytes / WORD, shared = 0;

	for (int rank = 0; rank < round->ranks; rank++) {
		round->counts[rank] =
			words / round->ranks + (rank < words % round->ranks);
		round->displacements[rank] = shared;
		shared += round->counts[rank];
	}
}

static void reduce_scatter(const struct round *round)
{
	MPI_Reduce_scatter(round->send, round->receive, round->counts, MPI_UINT32_T,
			   MPI_SUM, round->group);
}

static void allreduce(const struct round *round)
{
	MPI_Allreduce(round->send, round->receive, round->bytes / WORD, MPI_UINT32_T,
		      MPI_SUM, round->group);
}

static void bcast(const struct round *round)
{
	MPI_Bcast(round->rank == round->root ? round->send : round->receive, round->bytes,
		  MPI_BYTE, round->root, round->group);
}

static void allgather(const struct round *round)
{
	MPI_Allgather(round->send, round->bytes, MPI_BYTE, round->receive, round->bytes,
		      MPI_BYTE, round->group);
}

/* In reverse order, so that displacements that were ignored would show. */
static void plan_allgatherv(const struct round *round)
{
	for (int rank = 0; rank < round->ranks; rank++) {
		round->counts[rank] = round->bytes;
		round->displacements[rank] = (round->ranks - 1 - rank) * round->bytes;
	}
}

static void allgatherv(const struct round *round)
{
	MPI_Allgatherv(round->send, round->bytes, MPI_BYTE, round->receive, round->counts,
		       round->displacements, MPI_BYTE, round->group);
}

static void alltoall(const struct round *round)
{
	MPI_Alltoall(round->send, round->bytes, MPI_BYTE, round->receive, round->bytes,
		     MPI_BYTE, round->group);
}

static void barrier(const struct round *round)
{
	MPI_Barrier(round->group);
}

static void close_epoch(const struct round *round)
{
	MPI_Win_fence(MPI_MODE_NOSUCCEED, round->window);
}

static void put(const struct round *round)
{
	MPI_Put(round->send, round->bytes, MPI_BYTE, round->window_base + right(round),
		round->window_offset, round->bytes, MPI_BYTE, round->window);
	close_epoch(round);
}

static void get(const struct round *round)
{
	MPI_Get(round->receive, round->bytes, MPI_BYTE, round->window_base + left(round),
		round->window_offset, round->bytes, MPI_BYTE, round->window);
	close_epoch(round);
}

static struct origin slice_of(const struct round *round, int rank, int slice)
{
	return (struct origin){ rank, (size_t)slice * (size_t)round->bytes,
				(size_t)round->bytes };
}

static struct origin from_neighbours(const struct round *round, int slice)
{
	return slice_of(round, slice == RIGHTWARDS ? left(round) : right(round), slice);
}

static struct origin from_sum(const struct round *round, int slice)
{
	return slice_of(round, SUM_OF_ALL, slice);
}

static struct origin from_sum_at_root(const struct round *round, int slice)
{
	return round->rank == round->root ? from_sum(round, slice) : (struct origin){ 0 };
}

static struct origin from_share_of_sum(const struct round *round, int slice)
{
	(void)slice;
	return (struct origin){ SUM_OF_ALL,
				(size_t)round->displacements[round->rank] * WORD,
				(size_t)round->counts[round->rank] * WORD };
}

static struct origin from_root(const struct round *round, int slice)
{
	if (round->rank == round->root)
		return (struct origin){ 0 };
	return slice_of(round, round->root, slice);
}

static struct origin from_each(const struct round *round, int slice)
{
	return slice_of(round, slice, 0);
}

static struct origin from_each_reversed(const struct round *round, int slice)
{
	return slice_of(round, round->ranks - 1 - slice, 0);
}

static struct origin from_own_slice_of_each(const struct round *round, int slice)
{
	return slice_of(round, slice, round->rank);
}

#define PATTERN(title, function, from, sent, received)                               \
	.name = (title), .run = (function), .origin = (from), .send_slices = (sent), \
	.receive_slices = (received)

const struct pattern patterns[PATTERN_COUNT] = {
	{ PATTERN("PingPong", ping_pong, from_neighbours, 1, 1), .throughput = 1,
	  .neighbours = true, .pair = true, .round_trip = true },
	{ PATTERN("PingPing", ping_ping, from_neighbours, 1, 1), .throughput = 1,
	  .neighbours = true, .pair = true },
	{ PATTERN("Sendrecv", sendrecv, from_neighbours, 1, 1), .throughput = 2,
	  .neighbours = true },
	{ PATTERN("Exchange", exchange, from_neighbours, 2, 2), .throughput = 4,
	  .neighbours = true },
	{ PATTERN("Reduce", reduce, from_sum_at_root, 1, 1), .words = true },
	{ PATTERN("Reduce_scatter", reduce_scatter, from_share_of_sum, 1, 1),
	  .words = true, .plan = plan_reduce_scatter },
	{ PATTERN("Allreduce", allreduce, from_sum, 1, 1), .words = true },
	{ PATTERN("Bcast", bcast, from_root, 1, 1) },
	{ PATTERN("Allgather", allgather, from_each, 1, SLICE_PER_RANK) },
	{ PATTERN("Allgatherv", allgatherv, from_each_reversed, 1, SLICE_PER_RANK),
	  .plan = plan_allgatherv },
	{ PATTERN("Alltoall", alltoall, from_own_slice_of_each, SLICE_PER_RANK,
		  SLICE_PER_RANK) },
	{ PATTERN("Barrier", barrier, NULL, 0, 0) },
	{ PATTERN("Put", put, from_neighbours, 1, 1), .throughput = 1,
	  .window = WINDOW_ON_RECEIVE },
	{ PATTERN("Get", get, from_neighbours, 1, 1), .throughput = 1,
	  .window = WINDOW_ON_SEND },
};

int pattern_find(const char *name)
{
	for (int i = 0; i < PATTERN_COUNT; i++) {
		if (text_same_name(name, patterns[i].name))
			return i;
	}
	return -1;
}

bool pattern_takes(const struct pattern *pattern, int ranks, int bytes)
{
	if (pattern->run == allgatherv) /* its displacements are ints */
		return (int64_t)(ranks - 1) * bytes <= INT_MAX;
	return !pattern->words || bytes % WORD == 0;
}

int pattern_slices(int slices, int ranks)
{
	return slices == SLICE_PER_RANK ? ranks : slices;
}
