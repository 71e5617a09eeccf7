/*
 * Points loaded objects' imports of a function at a wrapper, by way of their global
 * offset tables. No code is changed, and no symbol is exported or hidden, so whoever else
 * interposes or patches the function still gets the call.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rcache/watch/internal.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_OF(info) ELF64_R_SYM(info)
#else
#define SYMBOL_OF(info) ELF32_R_SYM(info)
#endif

struct scan;

/* @unbound is for a lazy slot that has yet to be called through. */
typedef void slot_fn(struct scan *scan, size_t which, uintptr_t *slot, bool unbound);

struct scan {
	const struct hp_redirect *redirects;
	size_t count;
	slot_fn *visit;
	uintptr_t *foreign; /* for each redirect, a target that a third party set */
	struct hp_redirect_result result;
	unsigned long long objects_seen, objects;

	/* The object at hand. */
	const struct dl_phdr_info *object;
	struct hp_range extent;
	bool in_calls; /* in its table of calls, not among pointers that it may set */
	uintptr_t tags[DT_JMPREL + 1];
};

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *object, ElfW(Word) type,
				       uintptr_t address)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == type &&
		    (!address ||
		     address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz))
			return segment;
	}
	return NULL;
}

static void write_slot(const struct dl_phdr_info *object, uintptr_t *slot,
		       uintptr_t value)
{
	const ElfW(Phdr) *load = find_segment(object, PT_LOAD, (uintptr_t)slot);
	const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO, (uintptr_t)slot);
	size_t page_size = (size_t)getpagesize();
	uintptr_t start = relro ? object->dlpi_addr + relro->p_vaddr : 0;
	/* The loader protects these pages. Changing them all avoids a split. */
	uintptr_t end = relro ? hp_round_down(start + relro->p_memsz, page_size) : 0;
	bool sealed = (uintptr_t)slot < end;

	start = hp_round_down(start, page_size);
	if (!load || !(load->p_flags & PF_W))
		return;
	if (sealed && mprotect((void *)start, end - start, PROT_READ | PROT_WRITE) < 0)
		return;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (sealed)
		mprotect((void *)start, end - start, PROT_READ);
}

static bool is_in_object(const struct scan *scan, uintptr_t address)
{
	return hp_range_contains(scan->extent, hp_range_at(address, 1));
}

static void survey_slot(struct scan *scan, size_t which, uintptr_t *slot, bool unbound)
{
	const struct hp_redirect *redirect = &scan->redirects[which];
	uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);

	if (scan->in_calls && !unbound && !scan->foreign[which] &&
	    value != (uintptr_t)redirect->definition &&
	    value != (uintptr_t)redirect->wrapper)
		scan->foreign[which] = value;
}

static void redirect_slot(struct scan *scan, size_t which, uintptr_t *slot, bool unbound)
{
	const struct hp_redirect *redirect = &scan->redirects[which];
	uintptr_t value = __atomic_load_n(slot, __ATOMIC_RELAXED);
	uintptr_t original = (uintptr_t)redirect->original;

	if (!original)
		return;
	/* An earlier redirection may pass the call on through its own object's slot. */
	if (value == original || ((unbound || value == (uintptr_t)redirect->definition) &&
				  !is_in_object(scan, original)))
		write_slot(scan->object, slot, (uintptr_t)redirect->wrapper);
}

static void visit_import(struct scan *scan, const char *name, uintptr_t *slot)
{
	for (size_t i = 0; i < scan->count; i++) {
		const char *wanted = scan->redirects[i].name;
		uintptr_t value;

		if (name[0] != wanted[0] || strcmp(name, wanted) != 0)
			continue;
		value = __atomic_load_n(slot, __ATOMIC_RELAXED);
		/* Until its first call, a lazy slot points into its own object. */
		scan->visit(scan, i, slot, scan->in_calls && is_in_object(scan, value));
	}
}

/* The loader has added the object's base to these tags, unless they are read-only. */
static const char *tag_address(const struct scan *scan, size_t tag)
{
	uintptr_t base = scan->object->dlpi_addr;

	return (const char *)(scan->tags[tag] + (scan->tags[tag] < base ? base : 0));
}

static void visit_table(struct scan *scan, size_t table_tag, size_t size_tag, size_t kind)
{
	size_t stride = kind == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	const ElfW(Sym) *symbols = (const void *)tag_address(scan, DT_SYMTAB);
	const char *names = tag_address(scan, DT_STRTAB);
	const char *table = tag_address(scan, table_tag);

	scan->in_calls = table_tag == DT_JMPREL;
	for (size_t at = 0; scan->tags[table_tag] && at < scan->tags[size_tag];
	     at += stride) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(relocation->r_info)];
		uintptr_t slot = scan->object->dlpi_addr + relocation->r_offset;

		if (symbol->st_name && symbol->st_shndx == SHN_UNDEF &&
		    slot % sizeof(slot) == 0)
			visit_import(scan, names + symbol->st_name, (uintptr_t *)slot);
	}
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *context)
{
	const ElfW(Phdr) *segment = find_segment(object, PT_DYNAMIC, 0);
	struct scan *scan = context;
	struct dl_find_object found;
	ElfW(Dyn) * entry;

	(void)size;
	scan->objects = object->dlpi_adds;
	if (scan->objects == scan->objects_seen)
		return 1;
	if (!segment)
		return 0;
	entry = (ElfW(Dyn) *)(object->dlpi_addr + segment->p_vaddr);
	/* An object is listed before it is relocated, and found only afterwards. */
	if (_dl_find_object(entry, &found) != 0) {
		scan->result.loading = true;
		return 0;
	}
	scan->object = object;
	scan->extent =
		(struct hp_range){ object->dlpi_addr, (uintptr_t)found.dlfo_map_end - 1 };
	memset(scan->tags, 0, sizeof(scan->tags));
	for (; entry->d_tag != DT_NULL; entry++) {
		if ((size_t)entry->d_tag < HP_COUNT(scan->tags))
			scan->tags[entry->d_tag] = entry->d_un.d_ptr;
	}
	visit_table(scan, DT_JMPREL, DT_PLTRELSZ, scan->tags[DT_PLTREL]);
	visit_table(scan, DT_RELA, DT_RELASZ, DT_RELA);
	visit_table(scan, DT_REL, DT_RELSZ, DT_REL);
	return 0;
}

static void *find_definition(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	Dl_info info;

	/* A fixed-address program's stub for it would jump back to the wrapper. */
	if (function && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
	    symbol && symbol->st_shndx == SHN_UNDEF)
		return dlsym(RTLD_NEXT, name);
	return function;
}

/* Keeps @target loaded, unless it is just another definition of the function. */
static bool adopt_redirection(uintptr_t target, const char *name)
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

void hp_redirect_resolve(struct hp_redirect *redirects, size_t count)
{
	uintptr_t foreign[count];
	struct scan scan = { .redirects = redirects,
			     .count = count,
			     .visit = survey_slot,
			     .foreign = foreign };

	for (size_t i = 0; i < count; i++) {
		void (*none)(void) = NULL;

		foreign[i] = 0;
		atomic_compare_exchange_strong(
			&redirects[i].definition, &none,
			(void (*)(void))find_definition(redirects[i].name));
	}
	dl_iterate_phdr(visit_object, &scan);
	for (size_t i = 0; i < count; i++) {
		void (*original)(void) = redirects[i].definition, (*none)(void) = NULL;

		if (adopt_redirection(foreign[i], redirects[i].name))
			original = (void (*)(void))foreign[i];
		atomic_compare_exchange_strong(&redirects[i].original, &none, original);
	}
}

struct hp_redirect_result hp_redirect_apply(const struct hp_redirect *redirects,
					    size_t count,
					    unsigned long long *objects_seen)
{
	struct scan scan = { .redirects = redirects,
			     .count = count,
			     .visit = redirect_slot,
			     .objects_seen = *objects_seen };

	dl_iterate_phdr(visit_object, &scan);
	scan.result.changed = scan.objects != scan.objects_seen;
	if (!scan.result.loading)
		*objects_seen = scan.objects;
	return scan.result;
}
