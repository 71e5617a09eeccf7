/*
 * The two ways for which the kernel sends no event, from each place that a call can come
 * from. Most use SHM_REMAP, as every kernel has it.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "tests/hazard/hazard.h"
#include "tests/hazard/plugin.h"

typedef void *attach_function(int id, void *address, int flags);

void guard(char *buffer)
{
	guard_briefly(call_madvise, buffer, BUFFER_SIZE);
}

static void guard_one_byte(char *buffer)
{
	guard_briefly(call_madvise, buffer + BUFFER_SIZE - page, 1);
}

static void guard_by_process(char *buffer)
{
	guard_briefly(call_process_madvise, buffer, BUFFER_SIZE);
}

static void guard_by_posix(char *buffer)
{
	guard_briefly(posix_madvise, buffer, BUFFER_SIZE);
}

static int advise_by_uring(void *address, size_t length, int advice)
{
	return uring_madvise(address, length, advice, NULL);
}

static void guard_by_uring(char *buffer)
{
	guard_briefly(advise_by_uring, buffer, BUFFER_SIZE);
}

static void attach_over(char *buffer)
{
	require(call_shmat(new_segment(BUFFER_SIZE, 0), buffer, SHM_REMAP) == buffer);
}

static void attach_over_by_rounding(char *buffer)
{
	char *last = buffer + BUFFER_SIZE - page;

	require(call_shmat(new_segment(1, 0), last + page - 1, SHM_REMAP | SHM_RND) ==
		last);
}

static void attach_from_below(char *buffer)
{
	char *below = buffer - BUFFER_SIZE;

	require(call_shmat(new_segment(BUFFER_SIZE + 1, 0), below, SHM_REMAP) == below);
}

void cover(char *buffer)
{
	cover_with_segment(call_shmat, buffer, BUFFER_SIZE);
}

/* What takes the segment's place is a new mapping, which nobody watches yet. */
static char *place_on_covered(void)
{
	char *buffer = place_private();

	prime(buffer);
	cover(buffer);
	return buffer;
}

static attach_function *attach;

/* A cache may drop everything when it notices a new library, so it is filled again. */
static void cover_by_pointer(char *buffer)
{
	prime(buffer);
	cover_with_segment(attach, buffer, BUFFER_SIZE);
}

static void cover_by_table(char *buffer)
{
	static void *(*volatile table[])(int, const void *, int) = { shmat };

	require(table[0](new_segment(BUFFER_SIZE, 0), buffer, SHM_REMAP) == buffer);
}

static void use_plugin(void *module)
{
	require(module != NULL);
	attach = ((const struct plugin *)find_symbol(module, "plugin"))->attach;
}

static void load_lazy(void)
{
	use_plugin(open_module("plugin-lazy", RTLD_LAZY));
}

static void load_now(void)
{
	use_plugin(open_module("plugin-now", RTLD_NOW));
}

static void load_lazy_and_cover(char *buffer)
{
	load_lazy();
	cover_by_pointer(buffer);
}

static void load_now_and_cover(char *buffer)
{
	load_now();
	cover_by_pointer(buffer);
}

static void load_deep_and_cover(char *buffer)
{
	use_plugin(open_module("plugin-lazy", RTLD_LAZY | RTLD_DEEPBIND));
	cover_by_pointer(buffer);
}

static void load_apart_and_cover(char *buffer)
{
	use_plugin(dlmopen(LM_ID_NEWLM, module_path("plugin-now"), RTLD_NOW));
	cover_by_pointer(buffer);
}

static void load_lazy_apart(void)
{
	use_plugin(dlmopen(LM_ID_NEWLM, module_path("plugin-lazy"), RTLD_LAZY));
}

static void load_further_apart_and_cover(char *buffer)
{
	const struct plugin *first = find_symbol(
		dlmopen(LM_ID_NEWLM, module_path("plugin-lazy"), RTLD_LAZY), "plugin");

	prime(buffer);
	use_plugin(first->load(module_path("plugin-now")));
	cover_by_pointer(buffer);
}

static void load_through_plugin_and_cover(char *buffer)
{
	const struct plugin *first =
		find_symbol(open_module("plugin-lazy", RTLD_LAZY), "plugin");

	use_plugin(first->load(module_path("plugin-now")));
	cover_by_pointer(buffer);
}

/* The second copy is likely to lie where the first did. */
static char *place_after_unload(void)
{
	void *module = open_module("plugin-now", RTLD_NOW);
	char *buffer = place_private();

	prime(buffer);
	require(dlclose(module) == 0);
	return buffer;
}

static void cover_and_unload(char *buffer)
{
	void *module = open_module("plugin-now", RTLD_NOW);

	use_plugin(module);
	cover_with_segment(attach, buffer, BUFFER_SIZE);
	require(dlclose(module) == 0);
}

static void cover_in_constructor(char *buffer)
{
	char text[32];

	snprintf(text, sizeof(text), "%d", new_segment(BUFFER_SIZE, 0));
	require(setenv(PLUGIN_SEGMENT, text, 1) == 0);
	snprintf(text, sizeof(text), "%p", (void *)buffer);
	require(setenv(PLUGIN_REQUEST, text, 1) == 0);
	load_now();
}

static void cover_by_constructors_copy(char *buffer)
{
	const struct plugin *loaded =
		find_symbol(open_module("plugin-now", RTLD_NOW), "plugin");

	attach = *loaded->copied_attach;
	cover_by_pointer(buffer);
}

static void look_up_and_cover(char *buffer)
{
	attach = (attach_function *)find_symbol(RTLD_DEFAULT, "shmat");
	cover_by_pointer(buffer);
}

static void look_up_next_and_cover(char *buffer)
{
	attach = (attach_function *)find_symbol(RTLD_NEXT, "shmat");
	cover_by_pointer(buffer);
}

static void look_up_and_guard(char *buffer)
{
	guard_briefly(find_symbol(RTLD_DEFAULT, "madvise"), buffer, BUFFER_SIZE);
}

static void look_up_next_and_guard(char *buffer)
{
	guard_briefly(find_symbol(RTLD_NEXT, "madvise"), buffer, BUFFER_SIZE);
}

static void look_up_in_libc_and_guard(char *buffer)
{
	guard_briefly(find_symbol(dlopen("libc.so.6", RTLD_NOW), "madvise"), buffer,
		      BUFFER_SIZE);
}

static void look_up_early(void)
{
	attach = (attach_function *)find_symbol(RTLD_DEFAULT, "shmat");
}

static void copy_early(void)
{
	attach = (attach_function *)shmat;
}

const struct way silent_ways[] = {
	{ "MADV_GUARD_INSTALL", WAY_ROUTED | WAY_UNSEEN, .replace = guard,
	  .need = &need_guards },
	{ "MADV_GUARD_INSTALL of one byte", WAY_ROUTED | WAY_UNSEEN,
	  .replace = guard_one_byte, .need = &need_guards },
	{ "MADV_GUARD_INSTALL by process_madvise", WAY_ROUTED | WAY_UNSEEN,
	  .replace = guard_by_process, .need = &need_guards },
	{ "MADV_GUARD_INSTALL by posix_madvise", 0, .replace = guard_by_posix,
	  .need = &need_guards },
	{ "MADV_GUARD_INSTALL by io_uring", WAY_UNSEEN, .replace = guard_by_uring,
	  .need = &need_guards },
	{ "MADV_GUARD_INSTALL through dlsym on libc's handle", 0,
	  .replace = look_up_in_libc_and_guard, .need = &need_guards },
	{ "MADV_GUARD_INSTALL through dlsym(RTLD_DEFAULT)", 0,
	  .replace = look_up_and_guard, .need = &need_guards },
	{ "MADV_GUARD_INSTALL through dlsym(RTLD_NEXT)", 0,
	  .replace = look_up_next_and_guard, .need = &need_guards },
	{ "SHM_REMAP", WAY_ROUTED | WAY_UNSEEN, .replace = attach_over },
	{ "SHM_REMAP with SHM_RND", WAY_ROUTED | WAY_UNSEEN,
	  .replace = attach_over_by_rounding },
	{ "SHM_REMAP that reaches one byte in", WAY_ROUTED | WAY_UNSEEN,
	  .replace = attach_from_below },
	{ "SHM_REMAP, shmdt and mmap", WAY_ROUTED | WAY_UNSEEN, .replace = cover },
	{ "SHM_REMAP, shmdt and mmap, then munmap", 0, .replace = unmap_and_map,
	  .place = place_on_covered },
	{ "SHM_REMAP through a table of functions", 0, .replace = cover_by_table },
	{ "SHM_REMAP through dlsym(RTLD_DEFAULT)", 0, .replace = look_up_and_cover },
	{ "SHM_REMAP through dlsym(RTLD_NEXT)", 0, .replace = look_up_next_and_cover },
	{ "SHM_REMAP through a pointer older than the cache", 0,
	  .replace = cover_by_pointer, .before_cache = copy_early },
	{ "SHM_REMAP through a dlsym older than the cache", 0,
	  .replace = cover_by_pointer, .before_cache = look_up_early },
	{ "SHM_REMAP in a lazily bound library", 0, .replace = cover_by_pointer,
	  .before_cache = load_lazy },
	{ "SHM_REMAP in a library with full RELRO", 0, .replace = cover_by_pointer,
	  .before_cache = load_now },
	{ "SHM_REMAP in a lazily bound library loaded later", WAY_LASTING,
	  .replace = load_lazy_and_cover },
	{ "SHM_REMAP in a library with full RELRO loaded later", WAY_LASTING,
	  .replace = load_now_and_cover },
	{ "SHM_REMAP in a library loaded with RTLD_DEEPBIND", WAY_LASTING,
	  .replace = load_deep_and_cover },
	{ "SHM_REMAP in a library loaded by dlmopen", WAY_LASTING,
	  .replace = load_apart_and_cover },
	{ "SHM_REMAP in a lazily bound library loaded by dlmopen before the cache", 0,
	  .replace = cover_by_pointer, .before_cache = load_lazy_apart },
	{ "SHM_REMAP in a library that a dlmopen library loaded", WAY_LASTING,
	  .replace = load_further_apart_and_cover },
	{ "SHM_REMAP in a library that a library loaded", WAY_LASTING,
	  .replace = load_through_plugin_and_cover },
	{ "SHM_REMAP in a library loaded again", WAY_LASTING,
	  .replace = load_now_and_cover, .place = place_after_unload },
	{ "SHM_REMAP in a library that is unloaded at once", WAY_LASTING,
	  .replace = cover_and_unload },
	{ "SHM_REMAP in a library's constructor", WAY_LASTING,
	  .replace = cover_in_constructor },
	{ "SHM_REMAP through a pointer that a plugin's constructor copied",
	  WAY_LASTING | WAY_UNSEEN | WAY_HOOKED, .replace = cover_by_constructors_copy },
	{ 0 },
};
