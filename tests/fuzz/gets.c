/* Gets and puts, and what their answers may be. */
#include "tests/fuzz/model.h"

/* What the model knew before a call. */
struct request {
	unsigned cache, access;
	const struct hp_range *buffers;
	size_t count;
	bool cached;
	uint64_t backend_calls;
};

static uint64_t count_backend_calls(unsigned cache)
{
	return model.caches[cache].pins + model.caches[cache].refusals;
}

/* A held pin may have been displaced, but an idle one is kept only to be found. */
static bool is_cached(unsigned cache, struct hp_range bytes, unsigned access)
{
	FOR_PINS(pin) {
		if (pin->cache == cache && (pin->chunk || !pin->holds) &&
		    !pin->stale_since && !(access & ~pin->access) &&
		    hp_range_contains(pin->pages, bytes))
			return true;
	}
	return false;
}

static struct request begin(unsigned cache, const struct hp_range *buffers, size_t count,
			    unsigned access)
{
	struct request request = { cache, access, buffers, count, true, 0 };

	put_down_to(MOST_HOLDS - count);
	for (size_t i = 0; i < count; i++)
		request.cached = request.cached && is_cached(cache, buffers[i], access);
	if (count && !touches_stable(buffers[0]))
		model.caches[cache].behind = false;
	request.backend_calls = count_backend_calls(cache);
	return request;
}

static void note_hold(const struct request *request, struct hp_range bytes,
		      struct hugepin_region *region)
{
	struct pin *pin = pin_by_serial((uintptr_t)hugepin_region_handle(region));
	struct iovec range = hugepin_region_range(region);

	EXPECT(pin->cache == request->cache);
	EXPECT(hp_range_contains(pin->pages, bytes));
	EXPECT(hp_range_equals(pin->pages,
			       hp_range_at((uintptr_t)range.iov_base, range.iov_len)));
	EXPECT(!(request->access & ~pin->access));
	/* Pages that go during the call might as well have gone just after it. */
	EXPECT(!pin->stale_since || (model.meddled && pin->stale_since == model.step));
	pin->holds++;
	model.holds[model.hold_count++] =
		(struct hold){ region, pin->serial, pin->cache };
}

/* What has to be pinned for @bytes: at most the whole chunk, if they are the pool's. */
static size_t needed_length(struct hp_range bytes)
{
	FOR_PINS(pin) {
		if (pin->chunk && hp_range_contains(pin->pages, bytes))
			return hp_range_length(pin->pages);
	}
	return hp_range_length(hp_range_pages(bytes, model.page_size));
}

static bool is_explained(const struct request *request, struct hp_range bytes, int err)
{
	enum pin_filter filter = request->count > 1 ? ALL_PINS : BUSY_PINS;
	struct amount own = sum_pins(request->cache, filter);
	struct amount all = sum_pins(ALL_CACHES, filter);
	struct amount more = { needed_length(bytes), 1 };

	if (err == -E2BIG)
		return model.max_length && more.bytes > model.max_length;
	/* A batch that failed has let go of what it held, which may have been any pin. */
	if (request->count > 1) {
		more.bytes += model.unpinned.bytes;
		more.regions += model.unpinned.regions;
	}
	switch (err) {
	case -EFAULT:
		return count_pages(bytes, UNMAPPED) || model.meddled;
	case -ENOSPC:
		return own.regions + more.regions > model.device.regions;
	case -ENOMEM:
		return model.allocation_failed ||
		       exceeds(model.caches[request->cache].limit, own, more) ||
		       exceeds(model.budget, all, more) ||
		       exceeds((struct amount){ .bytes = model.device.bytes }, all, more);
	default:
		return false;
	}
}

static int judge(const struct request *request, struct hugepin_region **regions, int err)
{
	bool explained = model.pin_failed && err == model.pin_error;

	if (request->cached && !model.meddled)
		EXPECT(!err &&
		       count_backend_calls(request->cache) == request->backend_calls);
	for (size_t i = 0; i < request->count; i++) {
		struct hp_range bytes = request->buffers[i];

		if (err)
			explained = explained || is_explained(request, bytes, err);
		else
			note_hold(request, bytes, regions[i]);
		if (!hp_range_overlaps(model.space, bytes))
			continue;
		FOR_PAGES(page, bytes)
			page->asked[request->cache] |= (uint8_t)request->access;
	}
	EXPECT(!err || explained);
	return err;
}

int get(unsigned cache, struct hp_range bytes, unsigned access)
{
	struct request request = begin(cache, &bytes, 1, access);
	struct hugepin_region *region = NULL;
	int err = CALL(hugepin_rcache_get(model.caches[cache].real, (void *)bytes.first,
					  hp_range_length(bytes), access, &region));

	EXPECT(!err || !region);
	return judge(&request, &region, err);
}

int get_many(unsigned cache, const struct hp_range *buffers, size_t count,
	     unsigned access)
{
	struct request request = begin(cache, buffers, count, access);
	struct hugepin_region *regions[MOST_BUFFERS];
	struct iovec vectors[MOST_BUFFERS];

	for (size_t i = 0; i < count; i++)
		vectors[i] = (struct iovec){ (void *)buffers[i].first,
					     hp_range_length(buffers[i]) };
	return judge(&request, regions,
		     CALL(hugepin_rcache_get_many(model.caches[cache].real, vectors,
						  count, access, regions)));
}

int lookup(unsigned cache, struct hp_range bytes, unsigned access)
{
	struct request request = begin(cache, &bytes, 1, access);
	struct hugepin_region *region = NULL;
	int err =
		CALL(hugepin_rcache_lookup(model.caches[cache].real, (void *)bytes.first,
					   hp_range_length(bytes), access, &region));

	EXPECT(count_backend_calls(cache) == request.backend_calls);
	if (err)
		EXPECT(err == -ENOENT && (!request.cached || model.meddled));
	else
		note_hold(&request, bytes, region);
	return err;
}

void put(size_t index)
{
	struct hold hold = model.holds[index];

	model.holds[index] = model.holds[--model.hold_count];
	pin_by_serial(hold.serial)->holds--;
	EXPECT((uintptr_t)hugepin_region_handle(hold.region) == hold.serial);
	CALL_VOID(hugepin_rcache_put(model.caches[hold.cache].real, hold.region));
}

/* Puts the latest holds, each as a step of its own. */
void put_down_to(size_t hold_count)
{
	while (model.hold_count > hold_count) {
		put(model.hold_count - 1);
		finish_step();
	}
}
