/* The mpool component: its parameters, and its bid for each allocation. */
#include <ctype.h>
#include <stdatomic.h>
#include <string.h>
#include <strings.h>

#include "ompi/mpool.h"

#include <opal/util/argv.h>

/* Open MPI's malloc bids 50, and its own hugepage pool 70 for a page size that it has. */
enum { DEFAULT_PRIORITY = 60, PAGE_SIZE_BONUS = 20, NAMED_PRIORITY = 100 };

struct hints {
	bool names_us, names_another;
	size_t page_size;
};

struct hp_mpool_settings hp_mpool_settings;

static char *page_size_text, *max_bytes_text;
static int priority;

static int register_parameters(void)
{
	const mca_base_component_t *self =
		&mca_mpool_hugepin_component.super.mpool_version;
	bool valid;

	priority = DEFAULT_PRIORITY;
	page_size_text = max_bytes_text = NULL;
	hp_mpool_settings.print_stats = false;

	valid = hp_parameter(
		self, "priority", MCA_BASE_VAR_TYPE_INT, NULL, &priority,
		"Above 50, the pool also serves allocations that have no hints");
	valid &= hp_parameter(
		self, "page_size", MCA_BASE_VAR_TYPE_STRING, NULL, &page_size_text,
		"The page size to try first, such as 2M, where no hint names one");
	valid &= hp_parameter(
		self, "max_bytes", MCA_BASE_VAR_TYPE_STRING, NULL, &max_bytes_text,
		"The most bytes that a process maps for each page size, such as "
		"512M; further blocks come from malloc. The default is half of "
		"rcache_hugepin_max_bytes.");
	valid &= hp_parameter(self, "print_stats", MCA_BASE_VAR_TYPE_BOOL, NULL,
			      &hp_mpool_settings.print_stats,
			      "Print at finalize which pages the blocks got");
	return valid ? OPAL_SUCCESS : OPAL_ERR_BAD_PARAM;
}

/* Chunks cannot be evicted, so a pool must not take all that the caches may pin. */
static size_t half_of_pinning_limit(void)
{
	int index = mca_base_var_find(NULL, "rcache", HP_COMPONENT_NAME, "max_bytes");
	const char **text = NULL;
	size_t limit;

	if (index >= 0)
		mca_base_var_get_value(index, &text, NULL, NULL);
	if (!text || !*text || !hp_parse_size(*text, &limit))
		return 0;
	return limit - limit / 2;
}

static int open_component(void)
{
	if (!hp_size_parameter("mpool_hugepin_page_size", page_size_text,
			       &hp_mpool_settings.page_size) ||
	    !hp_size_parameter("mpool_hugepin_max_bytes", max_bytes_text,
			       &hp_mpool_settings.max_bytes))
		return OPAL_ERR_BAD_PARAM;
	if (!hp_mpool_settings.max_bytes)
		hp_mpool_settings.max_bytes = half_of_pinning_limit();
	if (!hp_pools_get(hp_mpool_settings.page_size)) {
		hp_print("mpool", "no pool: %s", hugepin_last_error());
		return OPAL_ERR_BAD_PARAM;
	}
	return OPAL_SUCCESS;
}

static int close_component(void)
{
	if (hp_mpool_settings.print_stats)
		hp_pools_print_stats();
	hp_pools_trim();
	return OPAL_SUCCESS;
}

/* MPI lets us ignore a hint. Say so only once: a program may allocate in a loop. */
static void ignore_page_size(const char *hints)
{
	static atomic_flag warned = ATOMIC_FLAG_INIT;

	if (!atomic_flag_test_and_set(&warned))
		hp_print("mpool", "ignoring the page size in \"%s\": give one such as 2M",
			 hints);
}

static char *strip(char *text)
{
	size_t length;

	while (isspace((unsigned char)*text))
		text++;
	length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

/* @text is a list such as "mpool=hugepin,page_size=2M". Other keys are other pools'. */
static struct hints parse_hints(const char *text)
{
	char **items = text ? opal_argv_split(text, ',') : NULL;
	struct hints hints = { 0 };

	for (char **item = items; item && *item; item++) {
		char *value = *item;
		const char *key = strip(strsep(&value, "="));

		if (!value)
			continue;
		if (strcasecmp(key, "mpool") == 0) {
			hints.names_us = strcasecmp(strip(value), HP_COMPONENT_NAME) == 0;
			hints.names_another = !hints.names_us;
		} else if (strcasecmp(key, "page_size") == 0) {
			if (!hp_parse_size(value, &hints.page_size))
				ignore_page_size(text);
		}
	}
	opal_argv_free(items);
	return hints;
}

/*
 * Other caches register 4 KiB slices of a hugepage, which libibverbs refuses once openib
 * has called ibv_fork_init(). Beside them, the pool serves only those who name it.
 */
static bool another_cache_is_in_use(void)
{
	mca_rcache_base_selected_module_t *selected;

	if (!mca_base_framework_is_open(&opal_rcache_base_framework))
		return false;
	OPAL_LIST_FOREACH(selected, &mca_rcache_base_modules,
			  mca_rcache_base_selected_module_t) {
		const mca_rcache_base_component_t *owner =
			selected->rcache_module->rcache_component;

		if (strcmp(owner->rcache_version.mca_component_name, HP_COMPONENT_NAME) !=
		    0)
			return true;
	}
	return false;
}

static int query(const char *text, int *bid, mca_mpool_base_module_t **module)
{
	struct hints hints = parse_hints(text);

	if (hints.names_another || (!hints.names_us && another_cache_is_in_use()))
		return OPAL_ERR_NOT_FOUND;

	*bid = hints.names_us ? NAMED_PRIORITY : priority;
	if (hints.page_size) {
		*module = hp_pools_get(hints.page_size);
		if (*module) {
			*bid += PAGE_SIZE_BONUS;
			return OPAL_SUCCESS;
		}
		ignore_page_size(text);
	}
	*module = hp_pools_get(hp_mpool_settings.page_size);
	return *module ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

struct hp_mpool_component mca_mpool_hugepin_component = {
	.super.mpool_version = {
		HP_MPOOL_INTERFACE,
		HP_COMPONENT_IDENTITY,
		.mca_register_component_params = register_parameters,
		.mca_open_component = open_component,
		.mca_close_component = close_component,
	},
	.super.mpool_query = query,
	.add_cache = hp_pools_add_cache,
	.remove_cache = hp_pools_remove_cache,
	.trim = hp_pools_trim,
};
