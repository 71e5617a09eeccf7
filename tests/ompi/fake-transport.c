/* See fake-transport.h. */
#include "tests/ompi/fake-transport.h"

#include <check.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/ompi/raw-mmap.h"

/* Notes what a real transport could not bear. The yield widens the window. */
static void note_call(struct fake_transport *fake)
{
	fake->calls_on_other_threads += !pthread_equal(pthread_self(), fake->creator);
	fake->overlapping_calls += fake->callers++ > 0;
	sched_yield();
	fake->callers--;
}

static int register_mem(void *context, void *address, size_t length,
			mca_rcache_base_registration_t *base)
{
	struct fake_registration *registration = (struct fake_registration *)base;
	struct fake_transport *fake = context;

	note_call(fake);
	fake->attempts++;
	if (base->base != address || base->bound != base->base + length - 1)
		abort();
	if (fake->fail_with_errno || (fake->max_live && fake->live == fake->max_live)) {
		errno = fake->fail_with_errno;
		return OPAL_ERR_OUT_OF_RESOURCE;
	}
	registration->self = registration;
	registration->serial = ++fake->serial;
	fake->live++;
	return OPAL_SUCCESS;
}

static int deregister_mem(void *context, mca_rcache_base_registration_t *base)
{
	struct fake_registration *registration = (struct fake_registration *)base;
	struct fake_transport *fake = context;

	note_call(fake);
	if (registration->self != registration)
		abort();
	registration->self = NULL;
	fake->live--;
	return OPAL_SUCCESS;
}

void fake_transport_open(struct fake_transport *fake, const char *component)
{
	mca_rcache_base_resources_t resources = {
		.cache_name = strdup(fake->name ? fake->name : "fake"),
		.reg_data = fake,
		.sizeof_reg = sizeof(struct fake_registration),
		.register_mem = register_mem,
		.deregister_mem = deregister_mem,
	};

	fake->creator = pthread_self();
	fake->rcache = mca_rcache_base_module_create(component, fake, &resources);
	free(resources.cache_name);
	ck_assert_ptr_nonnull(fake->rcache);
}

struct fake_registration *hold(struct fake_transport *fake, void *address, size_t length,
			       uint32_t flags, int32_t access)
{
	mca_rcache_base_registration_t *base;

	ck_assert_int_eq(fake->rcache->rcache_register(fake->rcache, address, length,
						       flags, access, &base),
			 OPAL_SUCCESS);
	ck_assert(base->rcache == fake->rcache &&
		  (base->access_flags & access) == access);
	ck_assert(base->base <= (unsigned char *)address &&
		  base->bound + 1 >= (unsigned char *)address + length);
	return (struct fake_registration *)base;
}

void let_go(struct fake_transport *fake, struct fake_registration *registration)
{
	ck_assert_ptr_eq(registration->self, registration);
	ck_assert_int_eq(
		fake->rcache->rcache_deregister(fake->rcache, &registration->base),
		OPAL_SUCCESS);
}

size_t use(struct fake_transport *fake, void *address, size_t length)
{
	struct fake_registration *registration =
		hold(fake, address, length, 0, MCA_RCACHE_ACCESS_ANY);
	size_t serial = registration->serial;

	let_go(fake, registration);
	return serial;
}

char *map_unseen(char *at, size_t length)
{
	char *pages = raw_mmap(at, length);

	ck_assert_ptr_ne(pages, MAP_FAILED);
	return pages;
}
