/* A small number for each live thread, with which objects index per-thread state. */
#pragma once

#include "common/common.h"

enum { HP_MAX_THREADS = 1024 };

/*
 * From 1 to HP_MAX_THREADS - 1, or 0 if the thread has none. When a thread exits, its
 * index, and the state behind it, pass to a later thread; the hand-over orders the two.
 */
extern HP_FAST_TLS unsigned hp_thread_index;

/* Gives the thread an index if it has none and one is free. Returns hp_thread_index. */
unsigned hp_thread_claim_index(void);
