/* A library to load: it has memory of its own, and makes calls from its own code. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "tests/hazard/plugin.h"

static char bss[PLUGIN_MEMORY];
static char data[PLUGIN_MEMORY] = { 1 };

static void *(*copied_attach)(int id, void *address, int flags);

/* volatile keeps each of these from being a tail call, which would hide the caller. */
static void *attach(int id, void *address, int flags)
{
	void *volatile result = shmat(id, address, flags);

	return result;
}

static void *load(const char *name)
{
	void *volatile result = dlopen(name, RTLD_NOW);

	return result;
}

static void *find_next(const char *name)
{
	void *volatile result = dlsym(RTLD_NEXT, name);

	return result;
}

__attribute__((constructor)) static void attach_if_asked(void)
{
	const char *request = getenv(PLUGIN_REQUEST);
	const char *segment = getenv(PLUGIN_SEGMENT);
	void *address;

	copied_attach = (__typeof__(copied_attach))shmat;
	if (request && segment && sscanf(request, "%p", &address) == 1)
		attach((int)strtol(segment, NULL, 10), address, SHM_REMAP);
}

const struct plugin plugin = { bss, data, attach, load, find_next, &copied_attach };
