/*
 * libucm's hooks, loaded on request. They log an unmap before it happens, and a new
 * mapping before its address is known to anyone, which is what the fence is for
 * otherwise.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <hugepin.h>

#include "rcache/watch/internal.h"

/* libucm's ABI, so that building needs no UCX. Its status is a packed enum. */
enum { VM_MAPPED = 1 << 16, VM_UNMAPPED = 1 << 17, PRIORITY = 1000 };

struct vm_event {
	void *address;
	size_t size;
};

typedef void handler_fn(int type, struct vm_event *event, void *argument);
typedef signed char set_handler_fn(int types, int priority, handler_fn *handler,
				   void *argument);

typedef void announce_fn(void *address, size_t length);

static atomic_bool installed;

/* Set for a libucm like UCX 1.13's, whose hook drops mremap()'s last argument. */
static announce_fn *_Atomic announce;

bool hp_ucm_breaks_mremap(void)
{
	return announce != NULL;
}

void hp_ucm_announce_unmap(void *address, size_t length)
{
	announce(address, length);
}

static void on_event(int type, struct vm_event *event, void *argument)
{
	(void)type;
	(void)argument;
	hugepin_notify_unmap(event->address, event->size);
}

/* libucm needs symbols of the libucs beside it, which takes over signals as it loads. */
static void load_libucs(const char *libucm)
{
	static const int signals[] = { SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV };
	const char *slash = strrchr(libucm, '/');
	struct sigaction actions[HP_COUNT(signals)];
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*slibucs.so.0",
		 slash ? (int)(slash + 1 - libucm) : 0, libucm);
	for (size_t i = 0; i < HP_COUNT(signals); i++)
		sigaction(signals[i], NULL, &actions[i]);
	dlopen(path, RTLD_NOW | RTLD_NODELETE);
	for (size_t i = 0; i < HP_COUNT(signals); i++)
		sigaction(signals[i], &actions[i], NULL);
}

int hp_watch_add_hooks(void)
{
	const char *name = hp_env("HUGEPIN_LIBUCM");
	set_handler_fn *set_handler = NULL;
	void *library;
	int status;

	if (installed)
		return 0;
	if (!name)
		name = "libucm.so.0";
	load_libucs(name);
	library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
	if (library)
		set_handler = (set_handler_fn *)dlsym(library, "ucm_set_event_handler");
	if (!set_handler)
		return hp_fail(
			-ELIBACC,
			"HUGEPIN_WATCH_HOOKS needs UCX's libucm (install it, or set HUGEPIN_LIBUCM): %s",
			dlerror());
	if (!dlsym(library, "ucm_bistro_relocate_code"))
		announce = (announce_fn *)dlsym(library, "ucm_vm_munmap");
	/* Threads that race here add a handler each, which only logs events twice. */
	status = (int)set_handler(VM_MAPPED | VM_UNMAPPED, PRIORITY, on_event, NULL);
	if (status)
		return hp_fail(-ELIBACC,
			       "libucm could not install its hooks (UCX status %d)",
			       status);
	installed = true;
	return 0;
}
