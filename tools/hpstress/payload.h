/*
 * The data in messages. Each rank's send buffer is a pseudo-random stream that any other
 * rank can work out from the round's key, so verifying takes no communication.
 */
#pragma once

#include <stdint.h>

#include "tools/hpstress/patterns.h"

struct payload {
	uint64_t key; /* differs with the seed, case, group, thread and round */
	int ranks;
};

/* Folds @value into @key. */
uint64_t payload_key(uint64_t key, uint64_t value);

void payload_fill(const struct payload *payload, struct origin origin,
		  unsigned char *data);

/* Makes every byte differ from the one expected, so that none can be right by luck. */
void payload_spoil(const struct payload *payload, struct origin origin,
		   unsigned char *data);

struct mismatch {
	size_t count; /* of wrong bytes; the rest describes the first */
	size_t offset;
	unsigned char expected, found;
};

struct mismatch payload_check(const struct payload *payload, struct origin origin,
			      const unsigned char *data);
