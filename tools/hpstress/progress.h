/* A line on stderr that says how far the run is. All calls are the main thread's. */
#pragma once

/* Without this, nothing is shown. */
void progress_enable(void);

/* Names the case that begins now: number @done + 1 of @total. */
void progress_begin(const char *pattern, int ranks, int bytes, int done, int total);

/* Draws the line. */
void progress_show(void);

/* Erases it, before other output. */
void progress_clear(void);
