/* A memory barrier that one thread runs on behalf of all, so that theirs can be free. */
#pragma once

#include <stdbool.h>

/* Returns false if the kernel denies it. */
bool hp_barrier_enable(void);

void hp_barrier(void);
