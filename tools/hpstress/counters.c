/* Reads MPI_T performance variables. */
#include <math.h>

#include "tools/hpstress/counters.h"
#include "tools/hpstress/job.h"

static struct variable {
	const char *name;
	MPI_T_pvar_handle handle;
	bool found;
} hits = { .name = "rcache_hugepin_hits" }, misses = { .name = "rcache_hugepin_misses" },
  pinned_bytes = { .name = "rcache_hugepin_pinned_bytes" };

static MPI_T_pvar_session session;
static bool initialized, in_session;

/* A look-up needs the variable's class, which is the component's to choose. */
static int find_index(const char *name)
{
	const int classes[] = { MPI_T_PVAR_CLASS_COUNTER, MPI_T_PVAR_CLASS_LEVEL,
				MPI_T_PVAR_CLASS_SIZE, MPI_T_PVAR_CLASS_GENERIC };
	int index;

	for (size_t i = 0; i < sizeof(classes) / sizeof(classes[0]); i++) {
		if (MPI_T_pvar_get_index(name, classes[i], &index) == MPI_SUCCESS)
			return index;
	}
	return -1;
}

static void open_variable(struct variable *variable)
{
	int index = find_index(variable->name), count;

	if (index < 0 ||
	    MPI_T_pvar_handle_alloc(session, index, NULL, &variable->handle, &count))
		return;
	/* This fails, and does no harm, for a variable that always runs. */
	MPI_T_pvar_start(session, variable->handle);
	variable->found = count == 1;
}

void counters_open(void)
{
	int provided;

	/* Open MPI applies this level to all of MPI, so it must stay what it was. */
	initialized = MPI_T_init_thread(job.thread_level, &provided) == MPI_SUCCESS;
	in_session = initialized && MPI_T_pvar_session_create(&session) == MPI_SUCCESS;
	if (!in_session)
		return;
	open_variable(&hits);
	open_variable(&misses);
	open_variable(&pinned_bytes);
}

void counters_close(void)
{
	if (in_session)
		MPI_T_pvar_session_free(&session);
	if (initialized)
		MPI_T_finalize();
}

static double read_variable(const struct variable *variable)
{
	unsigned long long value;

	if (!variable->found || MPI_T_pvar_read(session, variable->handle, &value))
		return NAN;
	return (double)value;
}

struct cache_counters counters_read(void)
{
	return (struct cache_counters){ read_variable(&hits), read_variable(&misses),
					read_variable(&pinned_bytes) };
}
