/* Generates and compares message data, a block at a time. */
#include <string.h>

#include "tools/hpstress/payload.h"
#include "tools/stats/random.h"

enum { BLOCK = 4096 };

/* Each block of a stream has a seed of its own, so a stream can be entered anywhere. */
union block {
	unsigned char bytes[BLOCK];
	uint32_t words[BLOCK / sizeof(uint32_t)];
	uint64_t draws[BLOCK / sizeof(uint64_t)];
};

uint64_t payload_key(uint64_t key, uint64_t value)
{
	uint64_t state = random_next(&key) ^ value;

	return random_next(&state);
}

/* Generates at least the first @length bytes of a rank's @index-th block. */
static void generate(const struct payload *payload, int rank, size_t index, size_t length,
		     union block *block)
{
	uint64_t state = payload_key(payload_key(payload->key, (uint64_t)rank), index);

	for (size_t i = 0; i * sizeof(uint64_t) < length; i++)
		block->draws[i] = random_next(&state);
}

static void generate_sum(const struct payload *payload, size_t index, size_t length,
			 union block *sum)
{
	union block term;

	memset(sum, 0, length);
	for (int rank = 0; rank < payload->ranks; rank++) {
		generate(payload, rank, index, length, &term);
		for (size_t i = 0; i < length / sizeof(uint32_t); i++)
			sum->words[i] += term.words[i];
	}
}

/* A walk over the expected bytes: @bytes has the @length that come after @done. */
struct walk {
	const struct payload *payload;
	struct origin origin;
	size_t done, length;
	const unsigned char *bytes;
	union block block;
};

static bool walk_next(struct walk *walk)
{
	size_t position, start, rest;

	walk->done += walk->length;
	rest = walk->origin.length - walk->done;
	if (!rest)
		return false;
	position = walk->origin.offset + walk->done;
	start = position % BLOCK;
	walk->length = rest < BLOCK - start ? rest : BLOCK - start;
	walk->bytes = walk->block.bytes + start;
	if (walk->origin.rank == SUM_OF_ALL)
		generate_sum(walk->payload, position / BLOCK, start + walk->length,
			     &walk->block);
	else
		generate(walk->payload, walk->origin.rank, position / BLOCK,
			 start + walk->length, &walk->block);
	return true;
}

void payload_fill(const struct payload *payload, struct origin origin,
		  unsigned char *data)
{
	struct walk walk = { .payload = payload, .origin = origin };

	while (walk_next(&walk))
		memcpy(data + walk.done, walk.bytes, walk.length);
}

void payload_spoil(const struct payload *payload, struct origin origin,
		   unsigned char *data)
{
	struct walk walk = { .payload = payload, .origin = origin };

	while (walk_next(&walk)) {
		for (size_t i = 0; i < BLOCK / sizeof(uint64_t); i++)
			walk.block.draws[i] = ~walk.block.draws[i];
		memcpy(data + walk.done, walk.bytes, walk.length);
	}
}

struct mismatch payload_check(const struct payload *payload, struct origin origin,
			      const unsigned char *data)
{
	struct walk walk = { .payload = payload, .origin = origin };
	struct mismatch mismatch = { 0 };

	while (walk_next(&walk)) {
		const unsigned char *found = data + walk.done;

		if (memcmp(found, walk.bytes, walk.length) == 0)
			continue;
		for (size_t i = 0; i < walk.length; i++) {
			if (found[i] != walk.bytes[i] && mismatch.count++ == 0) {
				mismatch.offset = walk.done + i;
				mismatch.expected = walk.bytes[i];
				mismatch.found = found[i];
			}
		}
	}
	return mismatch;
}
