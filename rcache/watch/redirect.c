/*
 * Points loaded objects' imports of a function at a wrapper, by way of their global
 * offset tables. No code is changed, and no symbol is exported or hidden, so whoever else
 * interposes or patches the function still gets the call.
 */
#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "rcache/watch/internal.h"
#include "rcache/watch/object.h"

struct scan;

/* An import that no wrapper has yet. */
struct slot {
	const struct hp_object *object;
	const struct hp_import *import;
	uintptr_t value;
	bool unbound; /* it is lazy, and has yet to be called through */
};

typedef void slot_fn(struct scan *scan, size_t which, const struct slot *slot);

struct scan {
	struct hp_redirect *redirects;
	size_t count;
	slot_fn *visit;
	/* For each redirect, in the namespace at hand. */
	uintptr_t definitions[HP_MOST_REDIRECTS], hooks[HP_MOST_REDIRECTS];
	uint32_t lent[HP_MOST_REDIRECTS]; /* to the namespaces seen so far */
	struct hp_redirect_result result;
	unsigned long long objects_seen, objects;
};

static const struct r_debug_extended *_Atomic namespaces;

bool hp_redirect_may_have_namespaces(void)
{
	const struct r_debug_extended *first = namespaces;

	return !first || first->base.r_version > 1;
}

static size_t find_target(const struct hp_redirect *redirect, uintptr_t target)
{
	size_t n = 0;

	while (n < HP_WRAPPERS && redirect->targets[n] != target)
		n++;
	return n;
}

uintptr_t hp_redirect_wrapper_of(const struct hp_redirect *redirect, uintptr_t target)
{
	size_t n = find_target(redirect, target);

	return target && n < HP_WRAPPERS ? (uintptr_t)redirect->wrappers[n] : 0;
}

/* Returns the wrapper's bit, or 0 if none is left. */
static uint32_t claim_wrapper(struct hp_redirect *redirect, uintptr_t target)
{
	size_t n = find_target(redirect, target);

	for (size_t i = 0; n == HP_WRAPPERS && i < HP_WRAPPERS; i++) {
		uintptr_t taken = 0;

		if (atomic_compare_exchange_strong(&redirect->targets[i], &taken,
						   target) ||
		    taken == target)
			n = i;
	}
	return target && n < HP_WRAPPERS ? UINT32_C(1) << n : 0;
}

/* Frees the wrappers of namespaces that are gone. */
static void take_back_wrappers(struct hp_redirect *redirect, uint32_t still_lent)
{
	for (size_t n = 0; n < HP_WRAPPERS; n++) {
		if ((redirect->lent & ~still_lent) >> n & 1)
			redirect->targets[n] = 0;
	}
	redirect->lent = still_lent;
}

static bool is_wrapper(const struct hp_redirect *redirect, uintptr_t address)
{
	for (size_t i = 0; i < HP_WRAPPERS; i++) {
		if ((uintptr_t)redirect->wrappers[i] == address)
			return true;
	}
	return false;
}

static bool is_in_object(const struct hp_object *object, uintptr_t address)
{
	return hp_range_contains(object->extent, hp_range_at(address, 1));
}

static void survey_slot(struct scan *scan, size_t which, const struct slot *slot)
{
	if (slot->import->is_call && !slot->unbound && !scan->hooks[which] &&
	    slot->value != scan->redirects[which].definition)
		scan->hooks[which] = slot->value;
}

static void redirect_slot(struct scan *scan, size_t which, const struct slot *slot)
{
	uintptr_t definition = scan->definitions[which], hook = scan->hooks[which];
	uintptr_t target = slot->value, wrapper;

	/* A hook may pass the call on through its own object's slot. */
	if (slot->unbound || target == definition)
		target = hook && !is_in_object(slot->object, hook) ? hook : definition;
	wrapper = hp_redirect_wrapper_of(&scan->redirects[which], target);
	if (wrapper)
		hp_object_write_slot(slot->object, slot->import->slot, wrapper);
}

static void visit_import(void *context, const struct hp_object *object,
			 const struct hp_import *import)
{
	struct scan *scan = context;

	for (size_t i = 0; i < scan->count; i++) {
		const char *wanted = scan->redirects[i].name;
		struct slot slot = { .object = object, .import = import };

		if (import->name[0] != wanted[0] || strcmp(import->name, wanted) != 0)
			continue;
		slot.value = __atomic_load_n(import->slot, __ATOMIC_RELAXED);
		/* Until its first call, a lazy slot points into its own object. */
		slot.unbound = import->is_call && is_in_object(object, slot.value);
		if (!is_wrapper(&scan->redirects[i], slot.value))
			scan->visit(scan, i, &slot);
	}
}

static int visit_own_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct scan *scan = context;
	struct hp_object object;

	(void)size;
	scan->objects = info->dlpi_adds;
	if (scan->objects == scan->objects_seen)
		return 1;
	if (hp_object_read(info, &object))
		hp_object_each_import(&object, visit_import, scan);
	else
		scan->result.loading = true;
	return 0;
}

/* It has a libc of its own, with its own errno and threads, and so its own wrappers. */
static void visit_namespace(struct scan *scan, const struct link_map *first)
{
	const struct link_map *ours = hp_object_at(&namespaces), *map;
	struct hp_object object;

	memset(scan->definitions, 0, sizeof(scan->definitions));
	for (map = first; map; map = map->l_next) {
		if (map == ours)
			return;
		if (!hp_object_read_map(map, &object)) {
			scan->result.loading = true;
			return;
		}
		for (size_t i = 0; i < scan->count; i++) {
			if (!scan->definitions[i])
				scan->definitions[i] = hp_object_export(
					&object, scan->redirects[i].name);
		}
	}
	for (size_t i = 0; i < scan->count; i++)
		scan->lent[i] |= claim_wrapper(&scan->redirects[i], scan->definitions[i]);
	for (map = first; map && hp_object_read_map(map, &object); map = map->l_next)
		hp_object_each_import(&object, visit_import, scan);
}

/* Called by dl_iterate_phdr() for its lock, which covers every namespace. */
static int visit_other_namespaces(struct dl_phdr_info *info, size_t size, void *context)
{
	struct scan *scan = context;

	(void)info, (void)size;
	memset(scan->hooks, 0, sizeof(scan->hooks));
	for (const struct r_debug_extended *space = namespaces; space;
	     space = __atomic_load_n(&space->r_next, __ATOMIC_ACQUIRE))
		visit_namespace(scan,
				__atomic_load_n(&space->base.r_map, __ATOMIC_ACQUIRE));
	for (size_t i = 0; i < scan->count; i++)
		take_back_wrappers(
			&scan->redirects[i],
			scan->lent[i] |
				(scan->result.loading ? scan->redirects[i].lent : 0));
	return 1;
}

/* There is one among the program's first objects, which are never unloaded. */
static uintptr_t next_definition(const struct link_map *map, const char *name)
{
	uintptr_t function = 0;
	struct hp_object object;

	while (!function && (map = map->l_next) && hp_object_read_map(map, &object))
		function = hp_object_export(&object, name);
	return function;
}

static uintptr_t find_definition(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	const struct link_map *map = hp_object_at(function);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	/* A fixed-address program's stub for it would jump back to the wrapper. */
	if (map && !map->l_prev &&
	    dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
	    symbol->st_shndx == SHN_UNDEF)
		return next_definition(map, name);
	return (uintptr_t)function;
}

/* The symbol _r_debug may be the program's copy of just its first part. */
static const struct r_debug_extended *find_namespaces(void)
{
	const struct link_map *program = hp_object_at((void *)getauxval(AT_PHDR));

	for (const ElfW(Dyn) *entry = program ? program->l_ld : NULL;
	     entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_DEBUG)
			return (const void *)entry->d_un.d_ptr;
	}
	return NULL;
}

/* Keeps @target loaded, unless it is just another definition of the function. */
static bool adopt_hook(uintptr_t target, const char *name)
{
	Dl_info info;

	if (!target || !dladdr((void *)target, &info))
		return false;
	if (info.dli_sname &&
	    strcmp(info.dli_sname + strspn(info.dli_sname, "_"), name) == 0)
		return false;
	dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
	return true;
}

static void find_definitions(struct hp_redirect *redirects, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uintptr_t none = 0;

		atomic_compare_exchange_strong(&redirects[i].definition, &none,
					       find_definition(redirects[i].name));
		claim_wrapper(&redirects[i], redirects[i].definition);
	}
	namespaces = find_namespaces();
}

bool hp_redirect_resolve(struct hp_redirect *redirects, size_t count)
{
	struct scan scan = { .redirects = redirects,
			     .count = count,
			     .visit = survey_slot };
	bool adopted = false;

	if (!namespaces)
		find_definitions(redirects, count);
	dl_iterate_phdr(visit_own_object, &scan);
	for (size_t i = 0; i < count; i++) {
		if (!adopt_hook(scan.hooks[i], redirects[i].name))
			continue;
		claim_wrapper(&redirects[i], scan.hooks[i]);
		redirects[i].hook = scan.hooks[i];
		adopted = true;
	}
	return adopted;
}

struct hp_redirect_result hp_redirect_apply(struct hp_redirect *redirects, size_t count,
					    unsigned long long *objects_seen)
{
	struct scan scan = { .redirects = redirects,
			     .count = count,
			     .visit = redirect_slot,
			     .objects_seen = *objects_seen };

	for (size_t i = 0; i < count; i++) {
		scan.definitions[i] = redirects[i].definition;
		scan.hooks[i] = redirects[i].hook;
	}
	dl_iterate_phdr(visit_own_object, &scan);
	scan.result.changed = scan.objects != scan.objects_seen;
	if (scan.result.changed && hp_redirect_may_have_namespaces())
		dl_iterate_phdr(visit_other_namespaces, &scan);
	if (!scan.result.loading)
		*objects_seen = scan.objects;
	return scan.result;
}
