/* Message buffers: where they come from, and what becomes of them between rounds. */
#pragma once

#include <stdint.h>

#include "tools/hpstress/options.h"

/* Before and after any buffer. Here and below, a failure goes to job_fail(). */
void buffers_open(const struct plan *chosen);
void buffers_close(void);

struct buffer {
	uint64_t length;
	size_t alignment; /* the least that its elements need */
	void *allocation; /* NULL at first */
};

/* Returns the buffer for the next round, or NULL. @random places an unaligned one. */
unsigned char *buffer_renew(struct buffer *buffer, uint64_t random);

void buffer_release(struct buffer *buffer);

/* Whether buffer_renew() gives the same address and the same pages every time. */
bool buffers_stay(void);
