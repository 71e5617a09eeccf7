/*
 * A round is: renew and fill the buffers, vote, run the pattern, verify. Only the pattern
 * is timed. The vote holds every rank until all are ready, and tells them when to stop,
 * so that no rank ever waits for one that has given up.
 *
 * Threads share nothing that changes: each has its own worker, buffers and communicators.
 */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tools/hpstress/buffer.h"
#include "tools/hpstress/counters.h"
#include "tools/hpstress/job.h"
#include "tools/hpstress/measure.h"
#include "tools/hpstress/node.h"
#include "tools/hpstress/payload.h"
#include "tools/hpstress/sampler.h"

/* By default a size gets this many rounds, or enough to move this many bytes. */
enum { MOST_ROUNDS = 1000, FEWEST_ROUNDS = 10, BYTES_PER_SIZE = 40 << 20 };

struct worker {
	const struct phase *phase;
	const struct channel *channel;
	pthread_t thread;
	double deadline;
	uint64_t key;

	int number; /* of the present round, from 0 */
	struct round round;
	struct payload payload;
	struct buffer send, receive;

	struct sampler slowest; /* the time that each round took on its slowest rank */
	int repetitions;
	double own_time;
	struct time_use use, present, previous;
};

/* Each field becomes the greatest that any rank has. */
struct vote {
	double failed, late;
	double time; /* of the round before */
};

void time_use_add(struct time_use *sum, const struct time_use *part)
{
	sum->rounds += part->rounds;
	sum->neighbours += part->neighbours;
	sum->global += part->global;
	sum->total += part->total;
}

static struct origin own_data(const struct worker *worker)
{
	return (struct origin){ worker->round.rank, 0, (size_t)worker->send.length };
}

static int receive_slices(const struct worker *worker)
{
	return pattern_slices(worker->phase->pattern->receive_slices,
			      worker->round.ranks);
}

static void prepare(struct worker *worker)
{
	struct round *round = &worker->round;
	uint64_t key = payload_key(worker->key, (uint64_t)worker->number);
	uint64_t place = payload_key(~key, 0);

	worker->payload = (struct payload){ key, round->ranks };
	round->root = worker->number % round->ranks;
	round->send = buffer_renew(&worker->send, place);
	round->receive = buffer_renew(&worker->receive, place >> 32);
	if (!round->send || !round->receive)
		return;
	payload_fill(&worker->payload, own_data(worker), round->send);
	for (int slice = 0; slice < receive_slices(worker); slice++)
		payload_spoil(&worker->payload,
			      worker->phase->pattern->origin(round, slice),
			      round->receive + (size_t)slice * (size_t)round->bytes);
}

static void check(const struct worker *worker, const char *name,
		  const unsigned char *buffer, size_t start, struct origin origin)
{
	struct mismatch wrong = payload_check(&worker->payload, origin, buffer + start);

	if (!wrong.count)
		return;
	job_fail(
		JOB_WRONG_DATA,
		"wrong data: %s on %d ranks, round %d: rank %d, size %d, offset %zu of the "
		"%s buffer: found 0x%02x, expected 0x%02x (%zu of %zu bytes are wrong); "
		"replay with --seed %" PRIu64,
		worker->phase->pattern->name, worker->round.ranks, worker->number,
		job.rank, worker->round.bytes, start + wrong.offset, name, wrong.found,
		wrong.expected, wrong.count, origin.length, worker->phase->plan->seed);
}

static void verify(const struct worker *worker)
{
	const struct round *round = &worker->round;

	for (int slice = 0; slice < receive_slices(worker); slice++)
		check(worker, "receive", round->receive,
		      (size_t)slice * (size_t)round->bytes,
		      worker->phase->pattern->origin(round, slice));
	check(worker, "send", round->send, 0, own_data(worker));
}

/*
 * Groups share a window, since those that Open MPI 4.1 makes at once collide in /dev/shm.
 * It starts at the allocation, since MPICH 4.0 over UCX rounds an unaligned base down.
 */
static void open_window(struct worker *worker)
{
	enum pattern_window side = worker->phase->pattern->window;
	struct round *round = &worker->round;
	bool on_send = side == WINDOW_ON_SEND;
	unsigned char *base =
		on_send ? worker->send.allocation : worker->receive.allocation;

	if (side == WINDOW_NONE)
		return;
	round->window_offset = (on_send ? round->send : round->receive) - base;
	if (round->window == MPI_WIN_NULL)
		MPI_Win_create(base, round->window_offset + round->bytes, 1,
			       MPI_INFO_NULL, worker->channel->active, &round->window);
	MPI_Win_fence(MPI_MODE_NOPRECEDE, round->window);
	MPI_Barrier(worker->channel->active);
}

static void close_window(struct worker *worker)
{
	if (worker->round.window != MPI_WIN_NULL)
		MPI_Win_free(&worker->round.window);
}

/* Reads the clock once, so that no run ends late without the heartbeat that was due. */
static bool check_clock(const struct worker *worker)
{
	double now = job_clock();

	if (worker->channel == worker->phase->channels)
		worker->phase->heartbeat(now);
	return job.rank == 0 && now > worker->deadline;
}

static struct vote take_vote(struct worker *worker, bool late, double time)
{
	double start = job_clock();
	struct vote vote = { job_failed(), late, time };

	MPI_Allreduce(MPI_IN_PLACE, &vote, sizeof(vote) / sizeof(double), MPI_DOUBLE,
		      MPI_MAX, worker->channel->active);
	worker->present.global += job_clock() - start;
	return vote;
}

static bool keeps_time(const struct worker *worker)
{
	return !worker->phase->pattern->round_trip || worker->round.rank == 0;
}

/* Returns the microseconds that the pattern took. */
static double communicate(struct worker *worker)
{
	const struct pattern *pattern = worker->phase->pattern;
	double entry = job_clock(), start, time, neighbours;

	open_window(worker);
	start = job_clock();
	pattern->run(&worker->round);
	time = job_clock() - start;
	if (!buffers_stay())
		close_window(worker);

	neighbours = pattern->neighbours ? time : 0;
	worker->present.neighbours += neighbours;
	worker->present.global += job_clock() - entry - neighbours;
	return keeps_time(worker) ? time * 1e6 / (pattern->round_trip ? 2 : 1) : 0;
}

/* A round counts only once another has followed it, which leaves the last one out. */
static void account(struct worker *worker, double start)
{
	worker->present.rounds = 1;
	worker->present.total = job_clock() - start;
	time_use_add(&worker->use, &worker->previous);
	if (worker->number > 0)
		worker->previous = worker->present;
	worker->present = (struct time_use){ 0 };
}

static int planned_repetitions(const struct plan *plan, int bytes)
{
	if (plan->repetitions)
		return plan->repetitions;
	if (bytes <= BYTES_PER_SIZE / MOST_ROUNDS)
		return MOST_ROUNDS;
	return bytes < BYTES_PER_SIZE / FEWEST_ROUNDS ? BYTES_PER_SIZE / bytes :
							FEWEST_ROUNDS;
}

static void *run_rounds(void *argument)
{
	struct worker *worker = argument;
	const struct phase *phase = worker->phase;
	int wanted = planned_repetitions(phase->plan, worker->round.bytes);
	double time = 0;

	for (;; worker->number++) {
		bool late = check_clock(worker);
		double start = job_clock();
		struct vote vote;

		if (worker->repetitions < wanted)
			prepare(worker);
		vote = take_vote(worker, late, time);
		if (worker->repetitions)
			sampler_add(&worker->slowest, vote.time);
		if (vote.failed > 0 || worker->repetitions == wanted ||
		    (vote.late > 0 && worker->repetitions))
			break;
		time = communicate(worker);
		if (worker->repetitions || worker->number >= phase->plan->warmup ||
		    vote.late > 0) {
			worker->repetitions++;
			worker->own_time += time;
		}
		verify(worker);
		account(worker, start);
	}
	close_window(worker);
	return NULL;
}

static struct buffer describe_buffer(const struct phase *phase, int slices, int bytes)
{
	return (struct buffer){
		.length =
			(uint64_t)pattern_slices(slices, phase->ranks) * (uint64_t)bytes,
		.alignment = phase->pattern->words ? sizeof(uint32_t) : 1,
	};
}

static void worker_init(struct worker *worker, const struct phase *phase, int thread,
			int bytes)
{
	/* Only this case goes into the key, so that it can be replayed alone. */
	const int identity[] = { (int)(phase->pattern - patterns), phase->ranks, bytes,
				 job.rank / phase->ranks, thread };

	worker->phase = phase;
	worker->channel = &phase->channels[thread];
	worker->key = phase->plan->seed;
	for (size_t i = 0; i < sizeof(identity) / sizeof(identity[0]); i++)
		worker->key = payload_key(worker->key, (uint64_t)identity[i]);
	worker->send = describe_buffer(phase, phase->pattern->send_slices, bytes);
	worker->receive = describe_buffer(phase, phase->pattern->receive_slices, bytes);
	worker->round = (struct round){
		.group = worker->channel->group,
		.window = MPI_WIN_NULL,
		.window_base = job.rank - job.rank % phase->ranks,
		.rank = job.rank % phase->ranks,
		.ranks = phase->ranks,
		.bytes = bytes,
		.counts = job_need(calloc((size_t)phase->ranks, sizeof(int))),
		.displacements = job_need(calloc((size_t)phase->ranks, sizeof(int))),
	};
	if (phase->pattern->plan)
		phase->pattern->plan(&worker->round);
}

static void worker_release(struct worker *worker)
{
	buffer_release(&worker->send);
	buffer_release(&worker->receive);
	free(worker->round.counts);
	free(worker->round.displacements);
}

/* Returns false if any active rank has failed. */
static bool combine(const struct worker *workers, struct measurement *result)
{
	const struct phase *phase = workers->phase;
	int threads = phase->plan->threads, failed = job_failed();
	MPI_Comm active = workers->channel->active;
	double least = INFINITY, most = 0, sum = 0;

	MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_LOR, active);
	if (failed)
		return false;
	result->samples = job_need(calloc((size_t)threads, sizeof(double[MAX_SAMPLES])));
	result->repetitions = workers->repetitions;
	for (const struct worker *worker = workers; worker < workers + threads;
	     worker++) {
		double mean = worker->own_time / worker->repetitions;

		if (keeps_time(worker))
			least = fmin(least, mean);
		most = fmax(most, mean);
		sum += mean;
		if (worker->repetitions < result->repetitions)
			result->repetitions = worker->repetitions;
		result->sample_count += sampler_read(
			&worker->slowest, result->samples + result->sample_count);
		time_use_add(&result->use, &worker->use);
	}
	MPI_Reduce(&least, &result->t_min, 1, MPI_DOUBLE, MPI_MIN, 0, active);
	MPI_Reduce(&most, &result->t_max, 1, MPI_DOUBLE, MPI_MAX, 0, active);
	MPI_Reduce(&sum, &result->t_avg, 1, MPI_DOUBLE, MPI_SUM, 0, active);
	result->t_avg /= (double)threads * phase->groups *
			 (phase->pattern->round_trip ? 1 : phase->ranks);
	return true;
}

bool measure(const struct phase *phase, int bytes, double deadline,
	     struct measurement *result)
{
	int threads = phase->plan->threads;
	struct worker *workers = job_need(calloc((size_t)threads, sizeof(*workers)));
	bool succeeded;

	/* Backwards, since the first worker is this thread. */
	for (int i = threads - 1; i >= 0; i--) {
		struct worker *worker = &workers[i];
		int err;

		worker_init(worker, phase, i, bytes);
		worker->deadline = deadline;
		err = i ? pthread_create(&worker->thread, NULL, run_rounds, worker) : 0;
		if (err)
			job_abort("cannot start a thread", err);
	}
	run_rounds(&workers[0]);
	for (int i = 1; i < threads; i++)
		pthread_join(workers[i].thread, NULL);

	/* These two are of interest while the buffers exist. */
	node_sample();
	*result = (struct measurement){ .pinned_bytes = counters_read().pinned_bytes };
	succeeded = combine(workers, result);
	for (int i = 0; i < threads; i++)
		worker_release(&workers[i]);
	free(workers);
	return succeeded;
}
