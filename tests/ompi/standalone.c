/* See standalone.h. */
#include "tests/ompi/standalone.h"

#include <stdio.h>
#include <stdlib.h>

void standalone_set(const char *parameter, const char *value)
{
	char name[128];

	snprintf(name, sizeof(name), "OMPI_MCA_%s", parameter);
	setenv(name, value, 1);
}

int standalone_open(void)
{
	int status;

	standalone_set("mca_base_component_path", COMPONENT_DIR ":SYSTEM_DEFAULT");
	status = opal_init(NULL, NULL);
	if (status == OPAL_SUCCESS)
		status = mca_base_framework_open(&opal_rcache_base_framework, 0);
	if (status == OPAL_SUCCESS)
		status = mca_base_framework_open(&opal_mpool_base_framework, 0);
	return status;
}

void standalone_close(void)
{
	mca_base_framework_close(&opal_mpool_base_framework);
	mca_base_framework_close(&opal_rcache_base_framework);
}
