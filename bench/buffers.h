/* Buffers to register, at random addresses and in random order. */
#pragma once

#include "bench/subject.h"

struct buffers {
	struct iovec *each;
	size_t count;
	struct iovec arena; /* the mapping that holds them, unless a pool does */
};

/*
 * The job's count of buffers, of random lengths up to its size. Outside a pool they start
 * at random bytes, a random number of pages apart, and are never touched.
 */
struct buffers buffers_create(struct subject *subject);

/* The same, but each is the job's size in whole pages. */
struct buffers buffers_create_whole(struct subject *subject);

/* Gets and puts each buffer once. */
void buffers_use(struct subject *subject, const struct buffers *buffers);

/* @count random parts of buffers drawn at random from the @choices at @first. */
struct iovec *buffers_pick(struct subject *subject, const struct iovec *first,
			   size_t choices, size_t count);
