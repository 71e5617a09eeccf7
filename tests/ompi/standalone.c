/* See standalone.h. */
#include "tests/ompi/standalone.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void standalone_set(const char *parameter, const char *value)
{
	char name[128];

	snprintf(name, sizeof(name), "OMPI_MCA_%s", parameter);
	setenv(name, value, 1);
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

bool standalone_start_sleepers(int count)
{
	for (pthread_t thread; count > 0; count--) {
		if (pthread_create(&thread, NULL, sleep_for_ever, NULL))
			return false;
	}
	return true;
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
