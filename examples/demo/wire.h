/* A way to move bytes through registrations, and the backend that makes those. */
#pragma once

#include <stdint.h>

#include <hugepin.h>

struct wire_end {
	void *address;
	void *handle;
};

/* A process has one of each at most. Calls return 0 or -errno. */
struct wire {
	const char *name;
	struct hugepin_backend backend;
	int (*copy)(struct wire_end to, struct wire_end from, uint32_t length);
	void (*close)(void);
};

int wire_open_verbs(struct wire *wire);
int wire_open_uring(struct wire *wire);
