/* Each layer's red-black tree of regions, and the index that mirrors it. */
#include "rcache/cache.h"

static int compare(const struct hp_pin *a, const struct hp_pin *b)
{
	return (a->pages.first > b->pages.first) - (a->pages.first < b->pages.first);
}

/* NOLINTNEXTLINE: libbsd's code */
RB_GENERATE_INTERNAL(hp_tree, hp_pin, node, compare, __attribute__((unused)) static)

/* The last region that starts at or before @address. */
struct hp_pin *hp_tree_floor(struct hugepin_rcache *cache, unsigned layer,
			     uintptr_t address)
{
	struct hp_pin *found = NULL;

	for (struct hp_pin *pin = RB_ROOT(&cache->trees[layer]); pin;) {
		bool before = pin->pages.first <= address;

		found = before ? pin : found;
		pin = before ? RB_RIGHT(pin, node) : RB_LEFT(pin, node);
	}
	return found;
}

struct hp_pin *hp_tree_first_overlap(struct hugepin_rcache *cache, unsigned layer,
				     struct hp_range range)
{
	struct hp_pin *found = NULL;

	for (struct hp_pin *pin = RB_ROOT(&cache->trees[layer]); pin;) {
		bool reaches = pin->pages.last >= range.first;

		found = reaches ? pin : found;
		pin = reaches ? RB_LEFT(pin, node) : RB_RIGHT(pin, node);
	}
	return found && found->pages.first <= range.last ? found : NULL;
}

struct hp_pin *hp_tree_next_overlap(struct hp_pin *pin, struct hp_range range)
{
	pin = RB_NEXT(hp_tree, NULL, pin);
	return pin && pin->pages.first <= range.last ? pin : NULL;
}

/* A region of one of @layers that contains @range. */
struct hp_pin *hp_tree_find(struct hugepin_rcache *cache, uint32_t layers,
			    struct hp_range range)
{
	while (layers) {
		struct hp_pin *pin =
			hp_tree_floor(cache, hp_take_layer(&layers), range.first);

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
static struct hp_range indexed_pages(struct hp_pin *pin)
{
	const struct hp_pin *next = hp_tree_next_overlap(pin, pin->pages);

	return (struct hp_range){ pin->pages.first,
				  next ? next->pages.first - 1 : pin->pages.last };
}

/* No region of its layer contains @pin, or lies within it. */
void hp_tree_insert(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	struct hp_tree *tree = &cache->trees[pin->layer];
	_Atomic uint32_t *root = &cache->roots[pin->layer];

	if (!*root)
		*root = hp_index_add_root(&cache->index);
	if (RB_EMPTY(tree))
		toggle_layer(cache, pin->layer);
	RB_INSERT(hp_tree, tree, pin);
	hp_index_assign(&cache->index, *root, indexed_pages(pin),
			hp_pin_number(cache, pin));
}

void hp_tree_remove(struct hugepin_rcache *cache, struct hp_pin *pin)
{
	struct hp_tree *tree = &cache->trees[pin->layer];
	const struct hp_pin *before = RB_PREV(hp_tree, tree, pin);
	struct hp_range pages = indexed_pages(pin);
	uint32_t root = cache->roots[pin->layer];

	hp_index_assign(&cache->index, root, pages, 0);
	if (before && before->pages.last >= pages.first) {
		pages.last = MIN(pages.last, before->pages.last);
		hp_index_assign(&cache->index, root, pages, hp_pin_number(cache, before));
	}
	RB_REMOVE(hp_tree, tree, pin);
	if (RB_EMPTY(tree))
		toggle_layer(cache, pin->layer);
}
