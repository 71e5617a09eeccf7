/* The rcache component: its parameters, and its second name. */
#include <string.h>

#include "ompi/rcache.h"
#include "ompi/transport.h"

#define STOCK_NAME "grdma"

struct hp_rcache_settings hp_rcache_settings;

static char *max_bytes_text;
static unsigned max_regions;

static const mca_base_var_enum_value_t watch_modes[] = {
	[HUGEPIN_WATCH_DEFAULT] = { HUGEPIN_WATCH_DEFAULT, "default" },
	[HUGEPIN_WATCH_HOOKS] = { HUGEPIN_WATCH_HOOKS, "hooks" },
	[HUGEPIN_WATCH_CALLER] = { HUGEPIN_WATCH_CALLER, "caller" },
	[HUGEPIN_WATCH_NONE] = { HUGEPIN_WATCH_NONE, "none" },
	{ 0, NULL },
};

const char *hp_watch_name(enum hugepin_watch watch)
{
	return watch_modes[watch].string;
}

static int register_parameters(void)
{
	const mca_base_component_t *self = &mca_rcache_hugepin_component.rcache_version;
	mca_base_var_enum_t *modes;
	bool valid;

	if (mca_base_var_enum_create("rcache_hugepin_watch", watch_modes, &modes))
		return OPAL_ERR_OUT_OF_RESOURCE;
	hp_rcache_settings.watch = HUGEPIN_WATCH_DEFAULT;
	hp_rcache_settings.print_stats = false;
	max_bytes_text = NULL;
	max_regions = 0;

	valid = hp_parameter(
		self, "watch", MCA_BASE_VAR_TYPE_INT, modes, &hp_rcache_settings.watch,
		"Who reports that pages went away. default: the kernel, which is safe for "
		"any memory. hooks: the kernel and UCX's libucm, with no system call on a "
		"hit. caller: Open MPI's hooks alone, which is fastest, and misses what "
		"grdma misses. none: only pool memory stays pinned.");
	OBJ_RELEASE(modes);
	valid &= hp_parameter(
		self, "max_bytes", MCA_BASE_VAR_TYPE_STRING, NULL, &max_bytes_text,
		"The most bytes that a process keeps pinned, such as 512M, the pool included");
	valid &= hp_parameter(
		self, "max_regions", MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &max_regions,
		"The most registrations that a process keeps, or 0 for any");
	valid &= hp_parameter(self, "print_stats", MCA_BASE_VAR_TYPE_BOOL, NULL,
			      &hp_rcache_settings.print_stats,
			      "Print each cache's counters at finalize");
	hp_counters_register();
	return valid ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
}

/*
 * Most transports ask for the stock cache by name. Where the user has left it out, as
 * with --mca rcache hugepin, a stand-in of that name leads them here.
 */
static void stand_in_for_stock_cache(void)
{
	static mca_rcache_base_component_t stand_in = {
		.rcache_version = { MCA_RCACHE_BASE_VERSION_3_0_0,
				    .mca_component_name = STOCK_NAME },
		.rcache_init = hp_rcache_module_create,
	};
	opal_list_t *components = &opal_rcache_base_framework.framework_components;
	mca_base_component_list_item_t *item;

	OPAL_LIST_FOREACH(item, components, mca_base_component_list_item_t) {
		if (strcmp(item->cli_component->mca_component_name, STOCK_NAME) == 0)
			return;
	}
	/* At the head, behind the loop that is opening us. The framework frees it. */
	item = OBJ_NEW(mca_base_component_list_item_t);
	item->cli_component = &stand_in.rcache_version;
	opal_list_prepend(components, &item->super);
}

static void log_message(void *context, enum hugepin_log_level level, const char *message)
{
	(void)context;
	(void)level;
	hp_print("rcache", "%s", message);
}

static int progress(void)
{
	hp_transport_catch_up();
	return 0;
}

static int open_component(void)
{
	static const struct hugepin_logger logger = { .log = log_message };
	size_t max_bytes;

	if (!hp_size_parameter("rcache_hugepin_max_bytes", max_bytes_text, &max_bytes))
		return OPAL_ERR_BAD_PARAM;
	if ((max_bytes || max_regions) &&
	    hugepin_budget_create(max_bytes, max_regions, &hp_rcache_settings.budget) < 0)
		return OPAL_ERR_OUT_OF_RESOURCE;
	if (opal_rcache_base_framework.framework_verbose > MCA_BASE_VERBOSE_ERROR)
		hugepin_set_logger(&logger);

	stand_in_for_stock_cache();
	return opal_progress_register_lp(progress);
}

static int close_component(void)
{
	opal_progress_unregister(progress);
	/* It refuses, and stays, if a cache had to outlive its transport. */
	if (hp_rcache_settings.budget)
		hugepin_budget_destroy(hp_rcache_settings.budget);
	hp_rcache_settings.budget = NULL;
	return OPAL_SUCCESS;
}

mca_rcache_base_component_t mca_rcache_hugepin_component = {
	.rcache_version = {
		MCA_RCACHE_BASE_VERSION_3_0_0,
		HP_COMPONENT_IDENTITY,
		.mca_register_component_params = register_parameters,
		.mca_open_component = open_component,
		.mca_close_component = close_component,
	},
	.rcache_init = hp_rcache_module_create,
};
