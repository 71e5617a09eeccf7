/* The rcache component, loaded by Open MPI and driven as a transport drives it. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/ompi/fake-transport.h"
#include "tests/support/deny.h"
#include "tests/support/harness.h"

#define PAGE ((size_t)getpagesize())

static struct fake_transport fake;
static char *buffer;

static void start(void)
{
	ck_assert_int_eq(standalone_open(), OPAL_SUCCESS);
	fake_transport_open(&fake, "hugepin");
	buffer = map_unseen(NULL, 16 * MIB);
}

/* In a mode that caches on any machine, userfaultfd or not. */
static void start_caching(void)
{
	standalone_set("rcache_hugepin_watch", "caller");
	start();
}

static void start_watched(void)
{
	start();
	for (int tries = 0; use(&fake, buffer, 1) && !fake.live; tries++) {
		if (tries == 100)
			SKIP("userfaultfd is denied");
		usleep(10000);
	}
	ck_assert(fake.rcache->rcache_evict(fake.rcache));
}

static void finish(void)
{
	standalone_close();
	ck_assert_uint_eq(fake.live, 0);
}

static int try_register(void *address, size_t length, uint32_t flags)
{
	mca_rcache_base_registration_t *registration = (void *)&fake;
	int status = fake.rcache->rcache_register(fake.rcache, address, length, flags,
						  MCA_RCACHE_ACCESS_ANY, &registration);

	ck_assert((status == OPAL_SUCCESS) == (registration != NULL));
	return status;
}

static unsigned long long read_pvar(const char *name)
{
	const mca_base_pvar_t *pvar;
	unsigned long long value;

	ck_assert_int_eq(
		mca_base_pvar_get(mca_base_pvar_find("opal", "rcache", "hugepin", name),
				  &pvar),
		OPAL_SUCCESS);
	ck_assert_int_eq(pvar->get_value(pvar, &value, NULL), OPAL_SUCCESS);
	return value;
}

TEST(registration_is_whole_pages_and_is_reused)
{
	struct fake_registration *registration;

	start_caching();
	registration = hold(&fake, buffer + PAGE - 1, 2, 0, MCA_RCACHE_ACCESS_ANY);
	ck_assert_ptr_eq(registration->base.base, buffer);
	ck_assert_ptr_eq(registration->base.bound, buffer + 2 * PAGE - 1);
	let_go(&fake, registration);
	ck_assert_uint_eq(use(&fake, buffer + 7, PAGE), 1);
	ck_assert_uint_eq(use(&fake, buffer + 7, 0), 1);
	finish();
}

LOOP_TEST(each_right_reaches_the_transport_and_is_upgraded, 4)
{
	const int32_t right = 1 << _i;
	const int32_t implied = right == MCA_RCACHE_ACCESS_REMOTE_READ ?
					0 :
					MCA_RCACHE_ACCESS_LOCAL_WRITE;
	struct fake_registration *weak;

	start_caching();
	weak = hold(&fake, buffer, PAGE, 0, right);
	ck_assert_int_eq(weak->base.access_flags, right | implied);
	ck_assert_uint_eq(use(&fake, buffer, PAGE), 2);
	let_go(&fake, weak);
	finish();
}

TEST(unknown_flags_are_ignored)
{
	start_caching();
	use(&fake, buffer, PAGE);
	let_go(&fake,
	       hold(&fake, buffer, PAGE, 0x7fff0000 | MCA_RCACHE_FLAGS_PERSIST, 0));
	ck_assert_uint_eq(fake.attempts, 1);
	finish();
}

TEST(bypass_leaves_nothing_pinned)
{
	struct fake_registration *registration;

	start_caching();
	registration = hold(&fake, buffer, PAGE, MCA_RCACHE_FLAGS_CACHE_BYPASS, 0);
	ck_assert_uint_eq(fake.live, 1);
	let_go(&fake, registration);
	ck_assert_uint_eq(fake.live, 0);
	finish();
}

LOOP_TEST(ordered_and_device_memory_is_registered_apart, 2)
{
	const uint32_t flags = _i ? HP_RCACHE_FLAGS_DEVICE : MCA_RCACHE_FLAGS_SO_MEM;
	struct fake_registration *registration;

	fake.max_live = 1;
	start_caching();
	use(&fake, buffer, 2 * PAGE);
	registration = hold(&fake, buffer + 1, PAGE, flags, 0);
	ck_assert_uint_eq(registration->serial, 2);
	ck_assert_uint_eq(registration->base.flags, flags);
	ck_assert_int_eq(try_register(buffer, PAGE, flags), OPAL_ERR_OUT_OF_RESOURCE);
	let_go(&fake, registration);
	ck_assert_uint_eq(fake.live, 0);
	finish();
}

TEST(without_leave_pinned_nothing_is_cached)
{
	standalone_set("mpi_leave_pinned", "0");
	start_caching();
	ck_assert_uint_eq(use(&fake, buffer, PAGE), 1);
	ck_assert_uint_eq(fake.live, 0);
	finish();
}

TEST(find_holds_but_never_registers)
{
	mca_rcache_base_registration_t *found;

	start_caching();
	ck_assert_int_eq(fake.rcache->rcache_find(fake.rcache, buffer, 1, &found), 0);
	ck_assert_ptr_null(found);
	use(&fake, buffer, PAGE);
	ck_assert_int_eq(fake.rcache->rcache_find(fake.rcache, buffer, 1, &found), 0);
	ck_assert(!fake.rcache->rcache_evict(fake.rcache));
	let_go(&fake, (struct fake_registration *)found);
	ck_assert(fake.rcache->rcache_evict(fake.rcache));
	ck_assert_uint_eq(fake.live, 0);
	finish();
}

TEST(a_full_transport_is_relieved_until_nothing_is_idle)
{
	fake.max_live = 2;
	start_caching();
	hold(&fake, buffer, PAGE, 0, 0);
	for (size_t i = 1; i <= 20; i++)
		ck_assert_uint_eq(use(&fake, buffer + 2 * i * PAGE, PAGE), i + 1);
	hold(&fake, buffer + 8 * MIB, PAGE, 0, 0);
	ck_assert_int_eq(try_register(buffer + 9 * MIB, PAGE, 0),
			 OPAL_ERR_OUT_OF_RESOURCE);
}

LOOP_TEST(a_bad_range_evicts_nothing, 2)
{
	start_caching();
	use(&fake, buffer, PAGE);
	fake.fail_with_errno = _i ? EINVAL : EFAULT;
	ck_assert_int_ne(try_register(buffer + MIB, PAGE, 0), OPAL_SUCCESS);
	ck_assert_uint_eq(fake.attempts, 2);
	ck_assert_uint_eq(fake.live, 1);
	finish();
}

LOOP_TEST(limits_and_counters_span_the_process, 2)
{
	struct fake_transport second = { 0 };

	if (_i)
		standalone_set("rcache_hugepin_max_bytes", "2 MiB");
	else
		standalone_set("rcache_hugepin_max_regions", "2");
	start_caching();
	fake_transport_open(&second, "hugepin");
	for (size_t i = 0; i < 3; i++) {
		use(&fake, buffer + 2 * i * MIB, MIB);
		use(&second, buffer + 2 * i * MIB, MIB);
		use(&second, buffer + 2 * i * MIB, MIB);
		ck_assert_uint_eq(fake.live + second.live, 2);
	}
	ck_assert_uint_eq(read_pvar("pinned_bytes"), 2 * MIB);
	ck_assert_uint_eq(read_pvar("misses"), 6);

	mca_rcache_base_module_destroy(second.rcache);
	ck_assert_uint_eq(second.live, 0);
	ck_assert_uint_eq(read_pvar("hits"), 3);
	ck_assert_uint_eq(read_pvar("pinned_bytes"), fake.live * MIB);
	finish();
}

TEST(a_limit_gives_way_while_everything_is_held)
{
	struct fake_registration *send;

	standalone_set("rcache_hugepin_max_bytes", "1M");
	start_caching();
	send = hold(&fake, buffer, MIB, 0, MCA_RCACHE_ACCESS_ANY);
	ck_assert_uint_eq(use(&fake, buffer + 2 * MIB, MIB), 2);
	ck_assert_uint_eq(fake.live, 1);
	let_go(&fake, send);
	ck_assert_uint_eq(use(&fake, buffer, MIB), 1);
	finish();
}

TEST(open_mpis_hooks_invalidate_even_a_held_registration)
{
	struct fake_registration *held;

	start_caching();
	held = hold(&fake, buffer, MIB, 0, MCA_RCACHE_ACCESS_ANY);
	ck_assert_int_eq(munmap(buffer, MIB), 0);
	map_unseen(buffer, MIB);
	ck_assert_uint_eq(use(&fake, buffer, MIB), 2);
	let_go(&fake, held);
	ck_assert_uint_eq(fake.live, 1);
	finish();
}

TEST(the_default_sees_what_open_mpis_hooks_miss)
{
	struct fake_transport stock = { 0 };
	size_t serial;

	start_watched();
	fake_transport_open(&stock, "grdma");
	serial = use(&fake, buffer, MIB);
	use(&stock, buffer, MIB);
	map_unseen(buffer, MIB);
	ck_assert_msg(use(&stock, buffer, MIB) == 1,
		      "the hooks saw it: nothing is shown");
	ck_assert_uint_eq(use(&fake, buffer, MIB), serial + 1);
	finish();
}

/* The library's own thread drops the registration; this one only waits. */
LOOP_TEST(only_a_thread_safe_transport_is_called_from_outside_mpi, 2)
{
	const bool thread_safe = _i;

	fake.name = thread_safe ? "verbs.1" : "ofi.lo";
	start_watched();
	use(&fake, buffer, MIB);
	map_unseen(buffer, MIB);
	while (fake.live) {
		usleep(1000);
		opal_progress();
	}
	ck_assert_uint_eq(fake.calls_on_other_threads, thread_safe);
	finish();
}

static void *remap_and_use(void *seed)
{
	char *own = map_unseen(NULL, 8 * PAGE);
	size_t newest = 0;

	for (int round = 0; round < 200; round++) {
		size_t serial;

		use(&fake, buffer + harness_random(seed) % (8 * MIB), PAGE);
		serial = use(&fake, map_unseen(own, 8 * PAGE), 8 * PAGE);
		ck_assert_uint_gt(serial, newest);
		newest = serial;
	}
	return NULL;
}

TEST(threads_enter_the_transport_one_at_a_time)
{
	uint64_t seed = harness_seed(), seeds[4];
	pthread_t threads[4];

	standalone_set("rcache_hugepin_max_regions", "16");
	start();
	opal_set_using_threads(true);
	for (int i = 0; i < 4; i++) {
		seeds[i] = harness_random(&seed);
		ck_assert_int_eq(
			pthread_create(&threads[i], NULL, remap_and_use, &seeds[i]), 0);
	}
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	ck_assert_uint_eq(fake.overlapping_calls, 0);
	finish();
}

/* The other rounds have a higher thread level, and a thread of the program's own. */
LOOP_TEST(only_a_single_threaded_programs_hits_skip_the_fence, 3)
{
	size_t serial = 0;
	bool hit = false;

	ck_assert(standalone_start_sleepers(HP_RUNTIME_THREADS + (_i == 2)));
	opal_set_using_threads(_i == 1);
	start_watched();
	for (int get = 0; get < GETS_TO_SETTLE; get++)
		serial = use(&fake, buffer, PAGE);
	deny_the_fence();
	for (int try = 0; try < TRIES_WITHOUT_FENCE && !hit; try++, usleep(1000))
		hit = use(&fake, buffer, PAGE) == serial;
	ck_assert_int_eq(hit, _i == 0);
}

TEST(a_registration_without_a_region_outlives_its_transport_too)
{
	struct fake_registration *held;
	mca_rcache_base_module_t module;

	start_caching();
	module = *fake.rcache;
	held = hold(&fake, buffer, PAGE, MCA_RCACHE_FLAGS_CACHE_BYPASS, 0);
	standalone_close();
	/* free() would have written here. */
	ck_assert_ptr_eq(fake.rcache->rcache_component, module.rcache_component);
	let_go(&fake, held);
	ck_assert_uint_eq(fake.live, 1);
}

TEST(a_finalized_transport_is_never_called)
{
	struct fake_registration *held;

	start_caching();
	held = hold(&fake, buffer, PAGE, 0, 0);
	use(&fake, buffer + MIB, PAGE);
	standalone_close();
	ck_assert_uint_eq(fake.live, 1);

	fake.rcache->rcache_invalidate_range(fake.rcache, buffer, PAGE);
	ck_assert_int_ne(try_register(buffer, PAGE, 0), OPAL_SUCCESS);
	let_go(&fake, held);
	ck_assert_uint_eq(fake.live, 1);
}

LOOP_TEST(the_stock_name_is_taken_only_when_it_is_free, 2)
{
	if (_i)
		standalone_set("rcache", "hugepin");
	start();
	fake_transport_open(&fake, "grdma");
	ck_assert_str_eq(fake.rcache->rcache_component->rcache_version.mca_component_name,
			 _i ? "hugepin" : "grdma");
	finish();
}
