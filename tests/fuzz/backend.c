/* The model's backend: a device with limits that fails and meddles as the input says. */
#include "tests/fuzz/model.h"

struct pin *pin_by_serial(uintptr_t serial)
{
	FOR_PINS(pin) {
		if (pin->serial == serial)
			return pin;
	}
	violated("a handle in use is pinned", __FILE__, __LINE__);
}

struct amount sum_pins(unsigned cache, enum pin_filter filter)
{
	struct amount sum = { 0 };

	FOR_PINS(pin) {
		if ((cache != ALL_CACHES && pin->cache != cache) ||
		    (filter == BUSY_PINS && !pin->holds && !pin->chunk))
			continue;
		sum.bytes += hp_range_length(pin->pages);
		sum.regions++;
	}
	return sum;
}

/* A limit of 0 is none. */
bool exceeds(struct amount limit, struct amount used, struct amount more)
{
	return (limit.bytes && (uint64_t)used.bytes + more.bytes > limit.bytes) ||
	       (limit.regions && used.regions + more.regions > limit.regions);
}

/* Callbacks may free and invalidate, as another thread might at that moment. */
static void meddle_sometimes(struct hp_range near)
{
	static bool meddling;
	struct hp_range bytes;

	if (!is_driver() || meddling || !fault_strikes(&model.meddling))
		return;
	meddling = model.meddled = true;
	bytes = choose_bytes();
	if (choose(2) && hp_range_contains(model.space, near))
		bytes = hp_range_at(choose(2) ? near.first : near.last, 1);
	if (choose(2))
		invalidate((unsigned)choose(model.cache_count), bytes);
	else
		replace_pages(bytes, PRIVATE);
	meddling = false;
}

static int judge_request(const struct pin *pin)
{
	struct amount more = { hp_range_length(pin->pages), 1 };
	struct amount own = sum_pins(pin->cache, ALL_PINS);
	struct amount all = sum_pins(ALL_CACHES, ALL_PINS);

	EXPECT(hp_range_equals(pin->pages, hp_range_pages(pin->pages, model.page_size)));
	EXPECT(!model.max_length || more.bytes <= model.max_length);
	EXPECT(!exceeds(model.caches[pin->cache].limit, own, more));
	EXPECT(!exceeds(model.budget, all, more));
	EXPECT(!(pin->access & WRITING_RIGHTS) ||
	       pin->access & HUGEPIN_ACCESS_LOCAL_WRITE);

	if (fault_strikes(&model.pin_fault)) {
		model.pin_failed = true;
		return model.pin_error;
	}
	if (count_pages(pin->pages, UNMAPPED))
		return -EFAULT;
	if (exceeds((struct amount){ .bytes = model.device.bytes }, all, more))
		return -ENOMEM;
	return own.regions < model.device.regions ? 0 : -ENOSPC;
}

static int model_pin(void *context, void *address, size_t length, unsigned access,
		     void **handle)
{
	struct pin pin = { .cache = (unsigned)(uintptr_t)context, .access = access };
	int err;

	enter_model();
	EXPECT(length && length - 1 <= ~(uintptr_t)address);
	pin.pages = hp_range_at((uintptr_t)address, length);
	pin.chunk = model.pool_is_growing;
	err = judge_request(&pin);
	if (err) {
		model.caches[pin.cache].refusals++;
	} else {
		pin.serial = ++model.last_serial;
		*handle = (void *)pin.serial;
		model.pins[model.pin_count++] = pin;
		model.caches[pin.cache].pins++;
	}
	meddle_sometimes(pin.pages);
	leave_model();
	return err;
}

static void model_unpin(void *context, void *handle)
{
	struct pin *found, gone;

	enter_model();
	found = pin_by_serial((uintptr_t)handle);
	gone = *found;
	*found = model.pins[--model.pin_count];
	EXPECT(gone.cache == (uintptr_t)context);
	EXPECT(gone.holds == 0);
	model.caches[gone.cache].unpins++;
	model.unpinned.bytes +=
		MIN(hp_range_length(gone.pages), SIZE_MAX / 2 - model.unpinned.bytes);
	model.unpinned.regions++;
	if (gone.chunk) {
		/* The pool is about to unmap it. */
		FOR_PINS(pin)
			EXPECT(!pin->holds || !hp_range_overlaps(pin->pages, gone.pages));
		forget(gone.cache, gone.pages);
	}
	meddle_sometimes(gone.pages);
	leave_model();
}

struct hugepin_backend model_backend(unsigned cache)
{
	return (struct hugepin_backend){
		.size = sizeof(struct hugepin_backend),
		.context = (void *)(uintptr_t)cache,
		.pin = model_pin,
		.unpin = model_unpin,
		.max_length = model.max_length,
	};
}
