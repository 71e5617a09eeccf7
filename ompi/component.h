/* What the two components have in common, and how the cache's finds the pool's. */
#pragma once

#include <hugepin.h>

#include "ompi/opal.h"

#define HP_COMPONENT_NAME "hugepin"

/* ompi_info shows this version: that of the Open MPI which a component was built for. */
#define HP_COMPONENT_IDENTITY                                                    \
	.mca_component_name = HP_COMPONENT_NAME,                                 \
	MCA_BASE_MAKE_VERSION(component, OPAL_MAJOR_VERSION, OPAL_MINOR_VERSION, \
			      OPAL_RELEASE_VERSION)

#define HP_EXPORT __attribute__((visibility("default")))

/* Prints a line on stderr, after the component's kind and this process's rank. */
#define hp_print(kind, format, ...)                                    \
	opal_output(0, kind "/" HP_COMPONENT_NAME " rank %u: " format, \
		    (unsigned)OPAL_PROC_MY_NAME.vpid, __VA_ARGS__)

/*
 * Either component works alone. Where both are loaded, each cache has the pools pin their
 * chunks in it. These calls stay valid after Open MPI has closed the component.
 */
struct hp_mpool_component {
	mca_mpool_base_component_t super;
	void (*add_cache)(struct hugepin_rcache *cache);
	void (*remove_cache)(struct hugepin_rcache *cache);
	size_t (*trim)(void); /* gives back empty chunks, and says how many bytes */
};

/* Registers a parameter that a plain ompi_info shows. False if its value is bad. */
static inline bool hp_parameter(const mca_base_component_t *component, const char *name,
				mca_base_var_type_t type, mca_base_var_enum_t *choices,
				void *storage, const char *help)
{
	return mca_base_component_var_register(component, name, help, type, choices, 0, 0,
					       OPAL_INFO_LVL_1,
					       MCA_BASE_VAR_SCOPE_READONLY, storage) >= 0;
}

static inline bool hp_parse_size(const char *text, size_t *size)
{
	uint64_t bytes;

	if (hugepin_parse_size(text, &bytes) < 0 || bytes != (size_t)bytes)
		return false;
	*size = (size_t)bytes;
	return true;
}

/* Sizes are registered as strings, so that every unit works. One that is unset is 0. */
static inline bool hp_size_parameter(const char *name, const char *text, size_t *size)
{
	*size = 0;
	if (!text || !*text || hp_parse_size(text, size))
		return true;
	opal_output(0, "%s: \"%s\" is not a size such as 2M or 1.5G", name, text);
	return false;
}
