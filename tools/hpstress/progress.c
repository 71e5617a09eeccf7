/* Draws and erases the progress line, with no control character but carriage return. */
#include <stdio.h>

#include "tools/hpstress/job.h"
#include "tools/hpstress/progress.h"

static bool enabled;
static double started;
static char present_case[80];
static int drawn_width;

void progress_enable(void)
{
	enabled = true;
	started = job_clock();
}

void progress_begin(const char *pattern, int ranks, int bytes, int done, int total)
{
	(void)snprintf(present_case, sizeof(present_case),
		       "[%d/%d] %s, %d ranks, %d bytes", done + 1, total, pattern, ranks,
		       bytes);
}

void progress_show(void)
{
	if (enabled)
		drawn_width = fprintf(stderr, "%s, %.0f s\r", present_case,
				      job_clock() - started);
}

void progress_clear(void)
{
	if (drawn_width > 0)
		(void)fprintf(stderr, "%*s\r", drawn_width, "");
	drawn_width = 0;
}
