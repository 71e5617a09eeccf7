/* Pins a range through the backend, within the limits, evicting as far as that helps. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "rcache/cache.h"

/* Each retry evicts twice as much as the last, so these reach any size of cache. */
enum { MOST_RETRIES = 48 };
enum { QUIET_SEARCHES = 4 };

unsigned hp_full_access(unsigned access)
{
	if (access & (HUGEPIN_ACCESS_REMOTE_WRITE | HUGEPIN_ACCESS_REMOTE_ATOMIC))
		access |= HUGEPIN_ACCESS_LOCAL_WRITE;
	return access;
}

static int reserve(struct hugepin_rcache *cache, const struct hp_pin_request *request,
		   struct hp_pin **pin)
{
	size_t length = hp_range_length(request->pages);
	struct hp_amount excess = hp_budget_idle_excess(cache, length);
	unsigned doubt = 0;
	bool shared;

	/* Evict nothing for what could never fit. */
	if (length > hp_budget_max_length(cache) - cache->chunks.bytes)
		return -ENOMEM;
	if (!request->permanent && (excess.bytes || excess.regions))
		hp_evict(cache, excess);
	while (!hp_budget_charge(cache, length, &excess, &shared)) {
		uintptr_t unpins = hp_last_unpin;

		if (doubt >= MOST_RETRIES)
			return -ENOMEM;
		/* Holds move while we look: only several quiet searches are proof. */
		if (hp_make_room(cache, excess, shared ? HP_SAME_BUDGET : HP_ONLY_OWN))
			doubt = 0;
		else
			doubt += unpins == hp_last_unpin ? MOST_RETRIES / QUIET_SEARCHES :
							   1;
	}
	*pin = hp_record_take(cache, request->pages, request->layer);
	if (*pin)
		return 0;
	hp_budget_refund(cache, length);
	return -ENOMEM;
}

static int call_backend(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	size_t length = hp_range_length(pin->pages);
	void *handle = NULL;
	int err;

	hp_cache_unlock(cache);
	err = cache->backend.pin(cache->backend.context, (void *)pin->pages.first, length,
				 pin->layer % HP_ACCESS_SETS, &handle);
	hp_cache_lock(cache);
	if (!err) {
		hp_pin_region(cache, pin)->handle = handle;
		cache->stats.pins++;
		return 0;
	}
	cache->stats.pin_failures++;
	hp_budget_refund(cache, length);
	hp_record_give_back(cache, pin);
	return err < 0 ? err : -err;
}

static bool make_room_for_backend(struct hugepin_rcache *cache, int err, size_t *bytes,
				  size_t *regions)
{
	/* Locked memory is the whole process's, while keys are one backend's. */
	bool progress = err == -ENOMEM ?
				hp_make_room(cache, (struct hp_amount){ *bytes, 0 },
					     HP_ANY_CACHE) :
				hp_make_room(cache, (struct hp_amount){ 0, *regions },
					     HP_SAME_BACKEND);

	*bytes += MIN(*bytes, SIZE_MAX - *bytes);
	*regions += MIN(*regions, SIZE_MAX - *regions);
	return progress;
}

/* The new region is closed, and neither held nor in the tree. */
int hp_pin(struct hugepin_rcache *cache, struct hp_pin_request *request,
	   struct hp_pin **pin)
{
	size_t bytes = hp_range_length(request->pages), regions = 1;

	request->backend_refused = false;
	if (!bytes || bytes > cache->backend.max_length)
		return -E2BIG;
	for (unsigned retries = 0;; retries++) {
		int err = reserve(cache, request, pin);
		uintptr_t unpins = hp_last_unpin;

		request->backend_refused = !err;
		if (err)
			return err;
		err = call_backend(cache, *pin);
		if ((err != -ENOMEM && err != -EAGAIN && err != -ENOSPC) ||
		    request->optional || retries == MOST_RETRIES)
			return err;
		/* Room that another thread or cache made meanwhile counts too. */
		if (!make_room_for_backend(cache, err, &bytes, &regions) &&
		    unpins == hp_last_unpin)
			return err;
	}
}

int hp_pin_explain(const struct hugepin_rcache *cache,
		   const struct hp_pin_request *request, int err)
{
	size_t length = hp_range_length(request->pages);
	struct rlimit locked = { .rlim_cur = RLIM_INFINITY };
	char limit[64] = "";

	if (!request->backend_refused && err == -E2BIG)
		return hp_fail(
			err,
			"the buffer is longer than the backend's largest range, %zu bytes",
			cache->backend.max_length);
	if (!request->backend_refused)
		return hp_fail(
			err,
			"no room to pin %zu bytes within max_bytes, max_regions, the budget or memory, and nothing is left to evict",
			length);
	getrlimit(RLIMIT_MEMLOCK, &locked);
	if ((err == -ENOMEM || err == -EPERM) && locked.rlim_cur != RLIM_INFINITY)
		snprintf(limit, sizeof(limit),
			 " (RLIMIT_MEMLOCK is %ju bytes: see ulimit -l)",
			 (uintmax_t)locked.rlim_cur);
	return hp_fail(err, "the backend cannot pin %zu bytes at %#" PRIxPTR ": %s%s",
		       length, request->pages.first, strerror(-err), limit);
}
