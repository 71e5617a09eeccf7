/* Each layer's red-black tree of regions, and the index that mirrors it. */
#include "rcache/cache.h"

/* Bounds the time for which a search is held up by linking them, to milliseconds. */
enum { MOST_LOOSE = 1 << 15 };

static int compare(const struct hp_pin *a, const struct hp_pin *b)
{
	return (a->pages.first > b->pages.first) - (a->pages.first < b->pages.first);
}

/* NOLINTNEXTLINE: libbsd's code */
RB_GENERATE_INTERNAL(hp_tree, hp_pin, node, compare, __attribute__((unused)) static)

/* The regions on either side of an address; one that starts there is before it. */
struct gap {
	struct hp_pin *before, *after;
};

/* Without a branch: which way a search turns cannot be predicted. */
static struct hp_pin *choose(bool first, struct hp_pin *one, struct hp_pin *other)
{
	return (struct hp_pin *)((uintptr_t)other ^ (((uintptr_t)one ^ (uintptr_t)other) &
						     -(uintptr_t)first));
}

static struct gap locate(const struct hp_layer *layer, uintptr_t address)
{
	struct gap gap = { NULL, NULL };

	for (struct hp_pin *pin = RB_ROOT(&layer->tree); pin;) {
		bool before = pin->pages.first <= address;

		gap.before = choose(before, pin, gap.before);
		gap.after = choose(before, gap.after, pin);
		pin = choose(before, RB_RIGHT(pin, node), RB_LEFT(pin, node));
	}
	return gap;
}

/* RB_INSERT without its search. */
static void link_in(struct hp_tree *tree, struct hp_pin *pin, struct gap gap)
{
	bool to_the_right = gap.before && !RB_RIGHT(gap.before, node);
	struct hp_pin *parent = to_the_right ? gap.before : gap.after;

	RB_SET(pin, parent, node);
	if (!parent)
		RB_ROOT(tree) = pin;
	else if (to_the_right)
		RB_RIGHT(parent, node) = pin;
	else
		RB_LEFT(parent, node) = pin;
	hp_tree_RB_INSERT_COLOR(tree, pin);
}

static void end_loose(struct hp_layer *layer, struct hp_pin *pin)
{
	LIST_REMOVE(pin, link);
	layer->loose_count--;
	pin->loose = false;
}

static void link_loose(struct hp_layer *layer, struct hp_pin *pin)
{
	end_loose(layer, pin);
	link_in(&layer->tree, pin, locate(layer, pin->pages.first));
}

static struct gap locate_among_all(struct hp_layer *layer, uintptr_t address)
{
	while (layer->loose_count)
		link_loose(layer, LIST_FIRST(&layer->loose));
	return locate(layer, address);
}

static bool index_is_exact(const struct hugepin_rcache *cache, uintptr_t address)
{
	return !cache->index.lossy && !((uint64_t)address >> HP_INDEX_ADDRESS_BITS);
}

/* Of the regions that have @address, the one that reaches furthest. */
struct hp_pin *hp_tree_at(struct hugepin_rcache *cache, unsigned layer, uintptr_t address)
{
	struct hp_pin *pin;

	if (hp_likely(index_is_exact(cache, address))) {
		uint32_t number =
			hp_index_find(cache->entries, cache->roots[layer], address);

		return number ? &cache->pins[number] : NULL;
	}
	pin = locate_among_all(&cache->by_layer[layer], address).before;
	return pin && pin->pages.last >= address ? pin : NULL;
}

struct hp_pin *hp_tree_first_overlap(const struct hp_layer *layer, struct hp_range range)
{
	struct hp_pin *found = NULL;

	for (struct hp_pin *pin = RB_ROOT(&layer->tree); pin;) {
		bool reaches = pin->pages.last >= range.first;

		found = choose(reaches, pin, found);
		pin = choose(reaches, RB_LEFT(pin, node), RB_RIGHT(pin, node));
	}
	return found && found->pages.first <= range.last ? found : NULL;
}

struct hp_pin *hp_tree_next_overlap(struct hp_pin *pin, struct hp_range range)
{
	pin = RB_NEXT(hp_tree, NULL, pin);
	return pin && pin->pages.first <= range.last ? pin : NULL;
}

/* In no order. A loose region is linked only if it outlasts its visit. */
void hp_tree_visit(struct hugepin_rcache *cache, uint32_t layers, struct hp_range range,
		   hp_pin_fn *visit, void *context)
{
	for (layers &= cache->layers; layers;) {
		struct hp_layer *layer = &cache->by_layer[hp_take_layer(&layers)];
		struct hp_pin *pin, *next;

		for (pin = hp_tree_first_overlap(layer, range); pin; pin = next) {
			next = hp_tree_next_overlap(pin, range);
			visit(cache, pin, context);
		}
		while ((pin = LIST_FIRST(&layer->loose))) {
			if (hp_range_overlaps(pin->pages, range))
				visit(cache, pin, context);
			if (pin->loose)
				link_loose(layer, pin);
		}
	}
}

/* A region of one of @layers that contains @range. */
struct hp_pin *hp_tree_find(struct hugepin_rcache *cache, uint32_t layers,
			    struct hp_range range)
{
	while (layers) {
		struct hp_pin *pin =
			hp_tree_at(cache, hp_take_layer(&layers), range.first);

		if (pin && pin->pages.last >= range.last)
			return pin;
	}
	return NULL;
}

static void toggle_layer(struct hugepin_rcache *cache, unsigned layer)
{
	uint32_t bit = UINT32_C(1) << layer;

	cache->layers ^= bit;
	for (unsigned access = 0; access < HP_ACCESS_SETS; access++) {
		_Atomic uint32_t *serving = &cache->serving[access];

		if (!(access & ~layer))
			atomic_store_explicit(
				serving,
				atomic_load_explicit(serving, memory_order_relaxed) ^ bit,
				memory_order_release);
	}
}

/* The pages for which the index names @pin: up to where the next region starts. */
static struct hp_range indexed_pages(const struct hp_pin *pin, const struct hp_pin *next)
{
	return (struct hp_range){ pin->pages.first,
				  next ? MIN(next->pages.first - 1, pin->pages.last) :
					 pin->pages.last };
}

static uint32_t block_entry(const struct hugepin_rcache *cache, unsigned layer,
			    uintptr_t address)
{
	return hp_index_descend(cache->entries, cache->roots[layer], 0, HP_SHORTCUT_LEVEL,
				address);
}

/* Lesser rights are led to the layer too, unless their own has regions there. */
static void lay_shortcut(struct hugepin_rcache *cache, unsigned layer, uintptr_t address)
{
	unsigned rights = layer % HP_ACCESS_SETS;
	uint32_t entry = block_entry(cache, layer, address);
	size_t slot = hp_shortcut_of(address);

	if (cache->shortcuts[rights][slot] == entry)
		return;
	for (unsigned access = 0; access <= rights; access++) {
		unsigned own = hp_full_access(access) | (layer & HP_LAYER_VOLATILE);

		if (!(access & ~rights) &&
		    (own == layer || !block_entry(cache, own, address)))
			atomic_store_explicit(&cache->shortcuts[access][slot], entry,
					      memory_order_release);
	}
}

static void lay_shortcuts(struct hugepin_rcache *cache, const struct hp_pin *pin)
{
	unsigned shift = hp_index_shifts[HP_SHORTCUT_LEVEL];
	uintptr_t first = pin->pages.first >> shift;
	uintptr_t last = MIN(pin->pages.last >> shift, first + HP_SHORTCUTS - 1);

	for (uintptr_t block = first; block <= last; block++)
		lay_shortcut(cache, pin->layer, block << shift);
}

static void note_overlap(struct hp_pin *pin, struct hp_pin *neighbour)
{
	if (neighbour && hp_range_overlaps(pin->pages, neighbour->pages))
		pin->overlaps = neighbour->overlaps = true;
}

static bool is_empty(const struct hp_layer *layer)
{
	return !layer->loose_count && RB_EMPTY(&layer->tree);
}

static struct hp_pin *region_in_the_way(const struct hp_pin *pin, struct gap gap)
{
	if (gap.before && (gap.before->pages.last >= pin->pages.last ||
			   gap.before->pages.first == pin->pages.first))
		return gap.before;
	return gap.after && gap.after->pages.last <= pin->pages.last ? gap.after : NULL;
}

/* Returns NULL, or a region in the way: one that contains @pin, or lies within it. */
struct hp_pin *hp_tree_insert(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	struct hp_layer *layer = &cache->by_layer[pin->layer];
	_Atomic uint32_t *root = &cache->roots[pin->layer];
	struct gap gap = { NULL, NULL };
	bool is_apart;

	if (!*root)
		*root = hp_index_add_root(&cache->index);
	if (is_empty(layer))
		toggle_layer(cache, pin->layer);
	pin->overlaps = false;
	is_apart = index_is_exact(cache, pin->pages.last) &&
		   hp_index_is_clear(&cache->index, *root, pin->pages);
	if (is_apart && layer->loose_count < MOST_LOOSE) {
		pin->loose = true;
		LIST_INSERT_HEAD(&layer->loose, pin, link);
		layer->loose_count++;
	} else {
		struct hp_pin *other;

		gap = is_apart ? locate(layer, pin->pages.first) :
				 locate_among_all(layer, pin->pages.first);
		other = region_in_the_way(pin, gap);
		if (other)
			return other;
		link_in(&layer->tree, pin, gap);
		note_overlap(pin, gap.before);
		note_overlap(pin, gap.after);
	}
	hp_index_assign(&cache->index, *root, indexed_pages(pin, gap.after),
			hp_pin_number(cache, pin));
	lay_shortcuts(cache, pin);
	return NULL;
}

void hp_tree_remove(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	struct hp_layer *layer = &cache->by_layer[pin->layer];
	const struct hp_pin *before = pin->overlaps ? RB_PREV(hp_tree, NULL, pin) : NULL;
	struct hp_range pages =
		indexed_pages(pin, pin->overlaps ? RB_NEXT(hp_tree, NULL, pin) : NULL);
	uint32_t root = cache->roots[pin->layer];

	hp_index_assign(&cache->index, root, pages, 0);
	if (before && before->pages.last >= pages.first) {
		pages.last = MIN(pages.last, before->pages.last);
		hp_index_assign(&cache->index, root, pages, hp_pin_number(cache, before));
	}
	if (pin->loose)
		end_loose(layer, pin);
	else
		RB_REMOVE(hp_tree, &layer->tree, pin);
	if (is_empty(layer))
		toggle_layer(cache, pin->layer);
}
