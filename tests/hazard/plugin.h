/*
 * The symbol `plugin` of the modules plugin-lazy and plugin-now. The first binds its
 * calls at first use, and has its own directory as its RUNPATH. The second has no PLT,
 * and its table of addresses is read-only.
 */
#pragma once

enum { PLUGIN_MEMORY = 1024 * 1024 };

/* With these variables set, the constructor attaches that segment at that address. */
#define PLUGIN_REQUEST "PLUGIN_ADDRESS"
#define PLUGIN_SEGMENT "PLUGIN_SEGMENT"

struct plugin {
	char *bss, *data;
	void *(*attach)(int id, void *address, int flags); /* shmat() */
	void *(*load)(const char *name); /* dlopen() */
	void *(*find_next)(const char *name); /* dlsym(RTLD_NEXT) */
	/* shmat(), as the constructor saw it. */
	void *(**copied_attach)(int id, void *address, int flags);
};
