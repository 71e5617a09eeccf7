/* The library beside the loader, a copy of itself, and the hooks of Open MPI and UCX. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "tests/hazard/hazard.h"
#include "tests/hazard/observe.h"
#include "tests/hazard/plugin.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;

static bool misses_after(void (*change)(char *, size_t))
{
	char *memory = make_cached(cache, map_private(page), page);

	change(memory, page);
	return !is_hit(cache, memory, page);
}

static void cover_by_shmat(char *memory, size_t length)
{
	cover_with_segment(call_shmat, memory, length);
}

/* Both an event and a redirected call must still reach the cache. */
static void assert_cache_works(void)
{
	ck_assert(misses_after(replace_pages));
	ck_assert(misses_after(cover_by_shmat));
}

TEST(redirected_calls_keep_their_arguments_results_and_errno)
{
	int file = new_file(2 * page, 0);
	char *memory = quiet_address();

	cache = default_cache(&fake);
	assert_cache_works();
	require(madvise(memory, page, MADV_DONTNEED) == -1 && errno == ENOMEM);
	require(shmat(-1, memory, SHM_REMAP) == MAP_FAILED && errno == EINVAL);
	require(syscall(SYS_close, -1) == -1 && errno == EBADF);
	errno = EDOM;
	require(posix_madvise(memory, page, POSIX_MADV_RANDOM) == ENOMEM &&
		errno == EDOM);
	require(madvise(map_private(page), page, MADV_DONTNEED) == 0 && errno == EDOM);

	/* The sixth argument is the flags, of which this one does not exist. */
	require(syscall(SYS_copy_file_range, file, NULL, new_file(0, 0), NULL, 1L, 0L) ==
		1);
	require(syscall(SYS_copy_file_range, file, NULL, new_file(0, 0), NULL, 1L, 1L) <
		0);
}

TEST(dlopen_still_searches_its_callers_runpath_and_origin)
{
	const struct plugin *plugin;
	void *module;

	cache = default_cache(&fake);
	plugin = find_symbol(open_module("plugin-lazy", RTLD_LAZY), "plugin");
	assert_cache_works();
	ck_assert_ptr_null(dlopen("plugin-now.so", RTLD_NOW));
	ck_assert_ptr_nonnull(strstr(dlerror(), "plugin-now.so"));

	ck_assert_ptr_nonnull(module = plugin->load("plugin-now.so"));
	ck_assert_int_eq(dlclose(module), 0);
	ck_assert_ptr_nonnull(module = plugin->load("$ORIGIN/plugin-now.so"));
	ck_assert_int_eq(dlclose(module), 0);
	ck_assert_ptr_nonnull(module = dlopen("$ORIGIN/.libs/plugin-now.so", RTLD_NOW));
	assert_cache_works();
	ck_assert_int_eq(dlclose(module), 0);
	ck_assert_uint_eq(count_lines("/proc/self/maps", "plugin-now"), 0);
}

TEST(dlsym_still_searches_on_from_its_caller)
{
	const struct plugin *plugin =
		find_symbol(open_module("plugin-now", RTLD_NOW), "plugin");
	void *next_shmdt = plugin->find_next("shmdt");

	cache = default_cache(&fake);
	assert_cache_works();
	ck_assert_ptr_nonnull(next_shmdt);
	ck_assert_ptr_eq(plugin->find_next("shmdt"), next_shmdt);
	/* This library comes after the program, but not after the plugin. */
	ck_assert_ptr_nonnull(dlsym(RTLD_NEXT, "hugepin_version"));
	ck_assert_ptr_null(plugin->find_next("hugepin_version"));
}

static bool is_in_libc(const void *function)
{
	Dl_info info;

	return dladdr(function, &info) && strstr(info.dli_fname, "/libc.so");
}

TEST(only_whoever_hooks_memory_calls_gets_libcs_own_function)
{
	const struct plugin *other =
		find_symbol(open_module("plugin-now", RTLD_NOW), "plugin");

	cache = default_cache(&fake);
	ck_assert(!is_in_libc(dlsym(RTLD_NEXT, "madvise")));
	ck_assert(is_in_libc(dlsym(RTLD_NEXT, "munmap")));
	ck_assert(is_in_libc(dlsym(RTLD_NEXT, "madvise")));
	ck_assert(is_in_libc(dlsym(RTLD_DEFAULT, "madvise")));
	ck_assert(!is_in_libc(other->find_next("madvise")));
}

/* More in turn than there are wrappers, which must not run out. */
TEST(each_namespace_keeps_its_own_errno_and_can_be_unloaded)
{
	cache = default_cache(&fake);
	for (size_t round = 0; round < 20; round++) {
		void *module =
			dlmopen(LM_ID_NEWLM, module_path("plugin-lazy"), RTLD_LAZY);
		const struct plugin *apart = find_symbol(module, "plugin");
		int *(*its_errno)(void) = find_symbol(module, "__errno_location");
		char *memory = make_cached(cache, map_private(page), page);

		errno = EDOM;
		require(apart->attach(-1, NULL, 0) == MAP_FAILED && errno == EDOM &&
			*its_errno() == EINVAL);
		cover_with_segment(apart->attach, memory, page);
		ck_assert(!is_hit(cache, memory, page));
		ck_assert_int_eq(dlclose(module), 0);
		/* So that the next libc lies elsewhere. */
		map_private_at(align_up((char *)its_errno), page);
	}
	ck_assert_uint_eq(count_lines("/proc/self/maps", "plugin-lazy"), 0);
}

TEST(what_the_loader_made_read_only_stays_so)
{
	size_t read_only;

	open_module("plugin-now", RTLD_NOW);
	read_only = count_lines("/proc/self/maps", " r--p ");
	cache = default_cache(&fake);
	assert_cache_works();
	ck_assert_uint_eq(count_lines("/proc/self/maps", " r--p "), read_only);
}

/* A second copy of the library, with a cache. */
static struct {
	void *module;
	struct fake_backend fake;
	struct hugepin_rcache *cache;
} twin;

#define TWIN(function) ((__typeof__(&(function)))find_symbol(twin.module, #function))

static void open_twin(void)
{
	struct hugepin_backend backend = fake_backend(&twin.fake);
	struct hugepin_rcache_attr attr = { .size = sizeof(attr), .backend = &backend };
	int copy = new_file(0, 0);
	Dl_info original;
	char path[32];

	ck_assert(dladdr(hugepin_version(), &original));
	ck_assert_int_gt(
		sendfile(copy, open(original.dli_fname, O_RDONLY), NULL, 64 * MIB), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	twin.module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	ck_assert_msg(twin.module, "%s", dlerror());
	ck_assert_ptr_ne(TWIN(hugepin_version)(), hugepin_version());
	ck_assert_int_eq(TWIN(hugepin_rcache_create)(&attr, &twin.cache), 0);
}

static bool is_twins_hit(char *memory)
{
	size_t pins = twin.fake.pins;
	struct hugepin_region *region;

	ck_assert_int_eq(TWIN(hugepin_rcache_get)(twin.cache, memory, page, 0, &region),
			 0);
	TWIN(hugepin_rcache_put)(twin.cache, region);
	return twin.fake.pins == pins;
}

static void assert_twin_works(void)
{
	char *memory = map_private(page);

	AWAIT(is_twins_hit(memory));
	replace_pages(memory, page);
	ck_assert(!is_twins_hit(memory));
	AWAIT(is_twins_hit(memory));
	cover_with_segment(call_shmat, memory, page);
	ck_assert(!is_twins_hit(memory));
}

LOOP_TEST(two_copies_of_the_library_both_miss_and_so_does_the_survivor, 2)
{
	char *memory = map_private(page);

	cache = default_cache(&fake);
	open_twin();
	assert_cache_works();
	assert_twin_works();

	/* The first to ask has the watch, and the other pins for each use. */
	make_cached(cache, memory, page);
	is_twins_hit(memory);
	replace_pages(memory, page);
	ck_assert(!is_twins_hit(memory));
	ck_assert(!is_hit(cache, memory, page));

	if (_i == 0) {
		ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
		AWAIT(is_twins_hit(memory));
		replace_pages(memory, page);
		ck_assert(!is_twins_hit(memory));
		assert_twin_works();
	} else {
		replace_pages(memory, page);
		make_cached(cache, memory, page);
		is_twins_hit(memory);
		ck_assert_int_eq(TWIN(hugepin_rcache_destroy)(twin.cache), 0);
		replace_pages(memory, page);
		ck_assert(!is_hit(cache, memory, page));
		assert_cache_works();
	}
}

static void *use_twin_then_wait(void *barrier)
{
	assert_twin_works();
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return NULL;
}

static void do_nothing(char *unused)
{
	(void)unused;
}

LOOP_TEST(the_process_goes_on_after_dlclose_with_or_without_a_destroy, 2)
{
	char *memory = map_private(page);
	pthread_barrier_t barrier;
	pthread_t thread;

	open_twin();
	pthread_barrier_init(&barrier, NULL, 2);
	thread = start_thread(use_twin_then_wait, &barrier);
	pthread_barrier_wait(&barrier);
	AWAIT(is_twins_hit(memory));
	if (_i)
		ck_assert_int_eq(TWIN(hugepin_rcache_destroy)(twin.cache), 0);
	ck_assert_int_eq(dlclose(twin.module), 0);

	/* Each of these would have run code of the library's. */
	pthread_barrier_wait(&barrier);
	join_thread(thread);
	replace_pages(memory, page);
	cover_with_segment(call_shmat, memory, page);
	in_child(do_nothing, NULL);
	AWAIT(twin.fake.live_pins == 0);
}

/* Round 0 has the other hooks come first, and round 1 ours. */
static void start_in_turn(int round, void (*start_theirs)(void))
{
	if (round % 2 == 0)
		start_theirs();
	cache = default_cache(&fake);
	assert_cache_works();
	if (round % 2 == 1)
		start_theirs();
}

static char *_Atomic released;

static void note_release(void *address, size_t length, void *context, bool from_malloc)
{
	(void)length, (void)from_malloc;
	if (address == *(char **)context)
		released = address;
}

static char *of_interest;

static void start_open_mpi_hooks(void)
{
	void *opal = dlopen("libopen-pal.so.40", RTLD_NOW | RTLD_GLOBAL);
	int (*init)(int *, char ***);
	int (*open_framework)(void *, int);
	int (*subscribe)(__typeof__(&note_release), void *);

	if (!opal)
		SKIP("Open MPI 4 is not installed");
	init = find_symbol(opal, "opal_init_util");
	open_framework = find_symbol(opal, "mca_base_framework_open");
	subscribe = find_symbol(opal, "opal_mem_hooks_register_release");
	ck_assert_int_eq(init(NULL, NULL), 0);
	ck_assert_int_eq(((int (*)(void))find_symbol(opal, "opal_mem_hooks_init"))(), 0);
	ck_assert_int_eq(
		open_framework(find_symbol(opal, "opal_memory_base_framework"), 0), 0);
	ck_assert_int_eq(subscribe(note_release, &of_interest), 0);
}

LOOP_TEST(open_mpis_hooks_and_the_cache_both_hear_of_a_discard, in_guest() ? 0 : 2)
{
	start_in_turn(_i, start_open_mpi_hooks);
	assert_cache_works();
	of_interest = make_cached(cache, map_private(page), page);
	ck_assert_int_eq(madvise(of_interest, page, MADV_DONTNEED), 0);
	ck_assert_ptr_eq(released, of_interest);
	ck_assert(!is_hit(cache, of_interest, page));
}

static struct fake_backend ucx_fake;
static const struct subject *ucx;

static void start_ucx(void)
{
	struct hugepin_backend backend = fake_backend(&ucx_fake);

	if (access(module_path("ucx-subject"), R_OK) < 0)
		SKIP("built without UCX");
	ucx = find_symbol(open_module("ucx-subject", RTLD_NOW), "subject");
	ucx->open(&backend, HUGEPIN_WATCH_DEFAULT);
}

/* UCX patches either libc's code or, as this library does, its callers' tables. */
LOOP_TEST(ucxs_cache_and_ours_both_hear_of_a_discard, in_guest() ? 0 : 4)
{
	char *memory = map_private(page);
	void *handle;

	ck_assert_int_eq(setenv("UCX_MEM_MMAP_HOOK_MODE", _i < 2 ? "bistro" : "reloc", 1),
			 0);
	start_in_turn(_i, start_ucx);
	ck_assert(misses_after(replace_pages));
	/* A known limit: whoever writes to the tables after us takes their calls away. */
	ck_assert_int_eq(misses_after(cover_by_shmat), _i != 3);
	for (size_t round = 1; round <= 3; round++) {
		ck_assert(!is_hit(cache, memory, page));
		make_cached(cache, memory, page);
		ucx->put(ucx->get(memory, page, &handle));
		ucx->put(ucx->get(memory, page, &handle));
		ck_assert_uint_eq(ucx_fake.pins, round);
		ck_assert_int_eq(madvise(memory, page, MADV_DONTNEED), 0);
	}
}
