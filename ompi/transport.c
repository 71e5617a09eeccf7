/* The only file that calls a transport. transport.h has the rules for threads. */
#include "ompi/transport.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct hp_registration {
	struct hp_transport *transport;
	struct hp_registration *next_postponed;
	/* The transport's own struct, of sizeof_reg bytes, begins here. */
	alignas(max_align_t) mca_rcache_base_registration_t base;
};

_Atomic(struct hp_registration *) hp_transport_postponed;

static struct hp_registration *from_base(void *base)
{
	return (void *)((char *)base - offsetof(struct hp_registration, base));
}

static void free_registration(struct hp_registration *registration)
{
	OBJ_DESTRUCT(&registration->base);
	free(registration);
}

static int call_register(struct hp_transport *transport, struct iovec pages,
			 mca_rcache_base_registration_t *base)
{
	int status, cause;

	pthread_mutex_lock(&transport->lock);
	errno = 0;
	status = transport->closed ?
			 OPAL_ERROR :
			 transport->resources.register_mem(transport->resources.reg_data,
							   pages.iov_base, pages.iov_len,
							   base);
	cause = errno;
	transport->registrations += status == OPAL_SUCCESS;
	pthread_mutex_unlock(&transport->lock);

	if (status == OPAL_SUCCESS)
		return 0;
	if (status != OPAL_ERR_OUT_OF_RESOURCE)
		return -EIO;
	/* Transports call every failure a shortage. No eviction mends a bad range. */
	return cause == EFAULT || cause == EINVAL ? -cause : -ENOMEM;
}

int hp_transport_register(struct hp_transport *transport, struct iovec pages,
			  uint32_t flags, int32_t access,
			  mca_rcache_base_registration_t **registration)
{
	struct hp_registration *ours;
	int err;

	hp_transport_catch_up();
	ours = calloc(1, offsetof(struct hp_registration, base) +
				 transport->resources.sizeof_reg);
	if (!ours)
		return -ENOMEM;

	ours->transport = transport;
	OBJ_CONSTRUCT(&ours->base, mca_rcache_base_registration_t);
	ours->base.rcache = transport->owner;
	ours->base.base = pages.iov_base;
	ours->base.bound = ours->base.base + pages.iov_len - 1;
	ours->base.flags = flags;
	ours->base.access_flags = access;
	ours->base.ref_count = 1; /* the cache counts holds; no transport reads this */

	err = call_register(transport, pages, &ours->base);
	if (err) {
		free_registration(ours);
		return err;
	}
	*registration = &ours->base;
	return 0;
}

void hp_transport_deregister(mca_rcache_base_registration_t *registration)
{
	struct hp_registration *ours = from_base(registration);
	struct hp_transport *transport = ours->transport;
	int status = OPAL_SUCCESS;

	pthread_mutex_lock(&transport->lock);
	if (!transport->closed)
		status = transport->resources.deregister_mem(
			transport->resources.reg_data, registration);
	transport->registrations--;
	pthread_mutex_unlock(&transport->lock);

	/* Otherwise it lives on, and its address may be its key: that must stay taken. */
	if (status == OPAL_SUCCESS)
		free_registration(ours);
}

void hp_transport_deregister_postponed(void)
{
	struct hp_registration *next = atomic_exchange(&hp_transport_postponed, NULL);

	while (next) {
		mca_rcache_base_registration_t *registration = &next->base;

		next = next->next_postponed;
		hp_transport_deregister(registration);
	}
}

static int pin(void *context, void *address, size_t length, unsigned access,
	       void **handle)
{
	mca_rcache_base_registration_t *registration;
	int err;

	err = hp_transport_register(context, (struct iovec){ address, length }, 0,
				    (int32_t)hp_swap_remote_rights(access),
				    &registration);
	if (!err)
		*handle = registration;
	return err;
}

static void unpin(void *context, void *handle)
{
	const struct hp_transport *transport = context;
	struct hp_registration *ours = from_base(handle);

	if (transport->thread_safe || opal_using_threads()) {
		hp_transport_deregister(handle);
		return;
	}
	ours->next_postponed = atomic_load(&hp_transport_postponed);
	while (!atomic_compare_exchange_weak(&hp_transport_postponed,
					     &ours->next_postponed, ours))
		;
}

struct hugepin_backend hp_transport_open(struct hp_transport *transport,
					 mca_rcache_base_module_t *owner,
					 const mca_rcache_base_resources_t *resources)
{
	*transport = (struct hp_transport){
		.owner = owner,
		.resources = *resources,
		/* openib's name. A libfabric domain need not be thread-safe. */
		.thread_safe =
			strncmp(resources->cache_name, "verbs.", strlen("verbs.")) == 0,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	transport->resources.cache_name = NULL; /* the transport frees it */

	return (struct hugepin_backend){
		.size = sizeof(struct hugepin_backend),
		.context = transport,
		.pin = pin,
		.unpin = unpin,
	};
}

bool hp_transport_close(struct hp_transport *transport)
{
	bool unused;

	hp_transport_catch_up();
	pthread_mutex_lock(&transport->lock);
	transport->closed = true;
	unused = transport->registrations == 0;
	pthread_mutex_unlock(&transport->lock);
	return unused;
}
