/* A cache backend that pins through a transport's register_mem and deregister_mem. */
#pragma once

#include <hugepin.h>
#include <pthread.h>
#include <stdatomic.h>

#include "ompi/opal.h"

/*
 * The cache unpins on any thread, its own too, but a transport is ready only for what
 * the MPI thread level allows. So:
 *
 * - @lock surrounds every call into the transport, whose own accounts are not atomic.
 *   Nothing that a transport calls takes it again: a free() in there reaches only
 *   hugepin_notify_unmap().
 * - Unless MPI runs with threads or the transport is @thread_safe, an unpin only pushes
 *   the registration on hp_transport_postponed. It is deregistered by the next call that
 *   MPI makes, and always before another pin, so that limits hold.
 */
struct hp_transport {
	mca_rcache_base_module_t *owner;
	mca_rcache_base_resources_t resources;
	bool thread_safe;
	pthread_mutex_t lock;
	size_t registrations; /* under @lock */
	bool closed; /* under @lock: the transport is gone, and must not be called */
};

extern _Atomic(struct hp_registration *) hp_transport_postponed;

/* The backend's handles are the transport's mca_rcache_base_registration_t. */
struct hugepin_backend hp_transport_open(struct hp_transport *transport,
					 mca_rcache_base_module_t *owner,
					 const mca_rcache_base_resources_t *resources);
/* Returns whether no registration is left that points at @transport. */
bool hp_transport_close(struct hp_transport *transport);

/* One registration of whole pages, outside any cache. Returns 0 or -errno. */
int hp_transport_register(struct hp_transport *transport, struct iovec pages,
			  uint32_t flags, int32_t access,
			  mca_rcache_base_registration_t **registration);
void hp_transport_deregister(mca_rcache_base_registration_t *registration);

void hp_transport_deregister_postponed(void);

/* Finishes the postponed unpins. Call it only from inside MPI. */
static inline void hp_transport_catch_up(void)
{
	if (OPAL_UNLIKELY(
		    atomic_load_explicit(&hp_transport_postponed, memory_order_relaxed)))
		hp_transport_deregister_postponed();
}

/* The two sets of rights differ only in the order of remote read and remote write. */
static inline unsigned hp_swap_remote_rights(unsigned access)
{
	_Static_assert(
		HUGEPIN_ACCESS_LOCAL_WRITE == +MCA_RCACHE_ACCESS_LOCAL_WRITE &&
			HUGEPIN_ACCESS_REMOTE_WRITE == +MCA_RCACHE_ACCESS_REMOTE_READ &&
			HUGEPIN_ACCESS_REMOTE_READ == +MCA_RCACHE_ACCESS_REMOTE_WRITE &&
			HUGEPIN_ACCESS_REMOTE_ATOMIC == +MCA_RCACHE_ACCESS_REMOTE_ATOMIC,
		"Open MPI's access flags have changed");

	return (access & (HUGEPIN_ACCESS_LOCAL_WRITE | HUGEPIN_ACCESS_REMOTE_ATOMIC)) |
	       (access & HUGEPIN_ACCESS_REMOTE_WRITE) << 1 |
	       (access & HUGEPIN_ACCESS_REMOTE_READ) >> 1;
}
