/* The mpool component, loaded by Open MPI, alone and beside the rcache component. */
#include <string.h>

#include "tests/ompi/fake-transport.h"
#include "tests/support/harness.h"

static struct fake_transport fake;

static void start(void)
{
	/* Nothing but the pool's own knowledge can then make a hit. */
	standalone_set("rcache_hugepin_watch", "none");
	ck_assert_int_eq(standalone_open(), OPAL_SUCCESS);
}

static bool is_ours(const mca_mpool_base_module_t *mpool)
{
	return mpool->mpool_name && strcmp(mpool->mpool_name, "hugepin") == 0;
}

static bool stays_pinned(struct fake_transport *transport, char *block)
{
	size_t first = use(transport, block + 1, 100);

	return use(transport, block + 1, 100) == first;
}

static char *allocate(mca_mpool_base_module_t *mpool, size_t size, size_t alignment)
{
	char *block = mpool->mpool_alloc(mpool, size, alignment, 0);

	ck_assert_ptr_nonnull(block);
	ck_assert_uint_eq((uintptr_t)block % alignment, 0);
	return memset(block, 'x', size);
}

TEST(hints_choose_the_pool)
{
	static const char *const two_mib[] = {
		"page_size=2m",		  "page_size=2MB",
		"page_size=2048kB",	  "page_size=2097152",
		"PAGE_SIZE = 2 MiB",	  " mpool = HugePin , page_size=2M\r\n",
		"fast,,a=b,page_size=2M",
	};
	static const char *const plain[] = {
		"",	      "mpool=hugepin", "page_size",
		"page_size=", "page_size=2X",  "page_size=3M",
	};
	mca_mpool_base_module_t *standard, *sized;

	start();
	standard = mca_mpool_base_module_lookup(NULL);
	sized = mca_mpool_base_module_lookup("page_size=2M");
	ck_assert(is_ours(standard) && is_ours(sized) && standard != sized);
	for (size_t i = 0; i < sizeof(two_mib) / sizeof(*two_mib); i++)
		ck_assert_msg(mca_mpool_base_module_lookup(two_mib[i]) == sized, "%s",
			      two_mib[i]);
	for (size_t i = 0; i < sizeof(plain) / sizeof(*plain); i++)
		ck_assert_msg(mca_mpool_base_module_lookup(plain[i]) == standard, "%s",
			      plain[i]);
	ck_assert_ptr_ne(mca_mpool_base_module_lookup("page_size=1G"), sized);
	ck_assert(!is_ours(mca_mpool_base_module_lookup("mpool=memkind")));
}

LOOP_TEST(at_low_priority_or_beside_grdma_the_pool_must_be_named, 2)
{
	if (_i)
		standalone_set("mpool_hugepin_priority", "0");
	start();
	if (!_i)
		fake_transport_open(&fake, "grdma");
	ck_assert(!is_ours(mca_mpool_base_module_lookup(NULL)));
	ck_assert(is_ours(mca_mpool_base_module_lookup("mpool=hugepin")));
}

TEST(every_cache_pins_every_pool_whichever_came_first)
{
	struct fake_transport second = { 0 };
	char *early, *late;

	start();
	early = allocate(mca_mpool_base_module_lookup(NULL), KIB, 8);
	fake_transport_open(&fake, "hugepin");
	late = allocate(mca_mpool_base_module_lookup("page_size=2M"), MIB, 4 * KIB);
	fake_transport_open(&second, "hugepin");
	ck_assert(stays_pinned(&fake, early) && stays_pinned(&fake, late));
	ck_assert(stays_pinned(&second, early) && stays_pinned(&second, late));
	ck_assert(!stays_pinned(&fake, map_unseen(NULL, MIB)));

	mca_rcache_base_module_destroy(second.rcache);
	ck_assert_uint_eq(second.live, 0);
	ck_assert(stays_pinned(&fake,
			       allocate(mca_mpool_base_module_lookup(NULL), 9 * MIB, 8)));
	standalone_close();
	ck_assert_uint_eq(fake.live + second.live, 0);
}

/* Free lists register with flags of their own, which ask for no cache. */
TEST(a_transports_own_buffers_share_the_pools_registration)
{
	const struct fake_registration *registration;
	mca_mpool_base_module_t *mpool;
	opal_free_list_item_t *item;
	opal_free_list_t buffers;

	start();
	fake_transport_open(&fake, "hugepin");
	mpool = mca_mpool_base_module_lookup(NULL);
	OBJ_CONSTRUCT(&buffers, opal_free_list_t);
	ck_assert_int_eq(opal_free_list_init(&buffers, sizeof(*item), 8,
					     OBJ_CLASS(opal_free_list_item_t), KIB, 64, 8,
					     -1, 8, mpool, 0, fake.rcache, NULL, NULL),
			 OPAL_SUCCESS);
	item = (opal_free_list_item_t *)opal_list_get_first(&buffers.fl_allocations);
	registration = (struct fake_registration *)item->registration;
	ck_assert_uint_eq(registration->serial, use(&fake, item->ptr, KIB));
	ck_assert_uint_eq(fake.attempts, 1);
	OBJ_DESTRUCT(&buffers);
}

LOOP_TEST(beyond_a_limit_blocks_come_from_malloc, 2)
{
	mca_mpool_base_module_t *mpool;
	char *block;

	standalone_set(_i ? "rcache_hugepin_max_bytes" : "mpool_hugepin_max_bytes", "8M");
	start();
	fake_transport_open(&fake, "hugepin");
	mpool = mca_mpool_base_module_lookup(NULL);
	ck_assert(stays_pinned(&fake, allocate(mpool, MIB, 8)));
	block = allocate(mpool, 9 * MIB, 4 * KIB);
	ck_assert(!stays_pinned(&fake, block));
	block = mpool->mpool_realloc(mpool, block, 10 * MIB);
	ck_assert_int_eq(block[9 * MIB - 1], 'x');
	mpool->mpool_free(mpool, block);
}

/* What is registered beyond the limit has no region. */
static bool fits_the_limit(size_t length)
{
	mca_rcache_base_registration_t *registration = (void *)hold(
		&fake, map_unseen(NULL, length), length, 0, MCA_RCACHE_ACCESS_ANY);

	return registration->rcache_context != NULL;
}

TEST(the_pool_leaves_half_of_the_limit_to_other_buffers)
{
	standalone_set("rcache_hugepin_max_bytes", "8M");
	start();
	fake_transport_open(&fake, "hugepin");
	for (int i = 0; i < 16; i++)
		allocate(mca_mpool_base_module_lookup(NULL), MIB, 8);
	ck_assert_uint_ge(fake.live, 1);
	ck_assert(fits_the_limit(4 * MIB));
}

TEST(empty_chunks_make_room_for_other_buffers)
{
	void *block;

	standalone_set("rcache_hugepin_max_bytes", "8M");
	start();
	fake_transport_open(&fake, "hugepin");
	block = mca_mpool_base_alloc(3 * MIB, NULL, NULL);
	ck_assert_int_eq(mca_mpool_base_free(block), OPAL_SUCCESS);
	ck_assert_uint_eq(fake.live, 1);
	ck_assert(fits_the_limit(7 * MIB));
}

TEST(blocks_outlive_the_component)
{
	mca_mpool_base_module_t *mpool;
	char *block;

	start();
	fake_transport_open(&fake, "hugepin");
	mpool = mca_mpool_base_module_lookup(NULL);
	block = mpool->mpool_realloc(mpool, allocate(mpool, KIB, 8), 3 * MIB);
	ck_assert(stays_pinned(&fake, block));
	standalone_close();

	ck_assert_uint_eq(fake.live, 0);
	ck_assert_int_eq(block[KIB - 1], 'x');
	mpool->mpool_free(mpool, block);
	mpool->mpool_free(mpool, NULL);
}
