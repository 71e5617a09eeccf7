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

struct scan {
	const struct hp_redirect *redirects;
	size_t count;
	struct hp_redirect_result result;
	unsigned long long objects_seen, objects;

	/* The object at hand. */
	const struct dl_phdr_info *object;
	struct hp_range extent;
	uintptr_t tags[DT_JMPREL + 1];
};

void hp_redirect_resolve(struct hp_redirect *redirects, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const ElfW(Sym) *symbol = NULL;
		void *function;
		Dl_info info;

		if (redirects[i].original)
			continue;
		function = dlsym(RTLD_DEFAULT, redirects[i].name);
		/* A fixed-address program's stub for it would jump back to the wrapper.
		 */
		if (function &&
		    dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
		    symbol && symbol->st_shndx == SHN_UNDEF)
			function = dlsym(RTLD_NEXT, redirects[i].name);
		redirects[i].original = (void (*)(void))function;
	}
}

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

static bool write_slot(const struct dl_phdr_info *object, uintptr_t *slot,
		       uintptr_t value)
{
	const ElfW(Phdr) *load = find_segment(object, PT_LOAD, (uintptr_t)slot);
	const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO, (uintptr_t)slot);
	size_t page_size = (size_t)getpagesize();
	uintptr_t page = hp_round_down((uintptr_t)slot, page_size);
	/* The loader protects only the whole pages of that segment. */
	bool sealed = relro && page + page_size <= object->dlpi_addr + relro->p_vaddr +
							   relro->p_memsz;

	if (!load || !(load->p_flags & PF_W))
		return false;
	if (sealed && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) < 0)
		return false;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (sealed)
		mprotect((void *)page, page_size, PROT_READ);
	return true;
}

static void redirect_slot(struct scan *scan, const char *name, uintptr_t *slot, bool lazy)
{
	for (size_t i = 0; i < scan->count; i++) {
		const struct hp_redirect *redirect = &scan->redirects[i];
		uintptr_t original = (uintptr_t)redirect->original;
		uintptr_t wrapper = (uintptr_t)redirect->wrapper;
		uintptr_t value;

		if (name[0] != redirect->name[0] || strcmp(name, redirect->name) != 0)
			continue;
		value = __atomic_load_n(slot, __ATOMIC_RELAXED);
		/* Until its first call, a lazy slot points into its own object. */
		if (original && value != wrapper &&
		    (value == original ||
		     (lazy && hp_range_contains(scan->extent, hp_range_at(value, 1)))))
			scan->result.changed |= write_slot(scan->object, slot, wrapper);
	}
}

/* The loader has added the object's base to these tags, unless they are read-only. */
static const char *tag_address(const struct scan *scan, size_t tag)
{
	uintptr_t base = scan->object->dlpi_addr;

	return (const char *)(scan->tags[tag] + (scan->tags[tag] < base ? base : 0));
}

static void redirect_table(struct scan *scan, size_t table_tag, size_t size_tag,
			   size_t kind)
{
	size_t stride = kind == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	const ElfW(Sym) *symbols = (const void *)tag_address(scan, DT_SYMTAB);
	const char *names = tag_address(scan, DT_STRTAB);
	const char *table = tag_address(scan, table_tag);

	for (size_t at = 0; scan->tags[table_tag] && at < scan->tags[size_tag];
	     at += stride) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(relocation->r_info)];
		uintptr_t slot = scan->object->dlpi_addr + relocation->r_offset;

		if (symbol->st_name && symbol->st_shndx == SHN_UNDEF &&
		    slot % sizeof(slot) == 0)
			redirect_slot(scan, names + symbol->st_name, (uintptr_t *)slot,
				      table_tag == DT_JMPREL);
	}
}

static int redirect_object(struct dl_phdr_info *object, size_t size, void *context)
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
	redirect_table(scan, DT_JMPREL, DT_PLTRELSZ, scan->tags[DT_PLTREL]);
	redirect_table(scan, DT_RELA, DT_RELASZ, DT_RELA);
	redirect_table(scan, DT_REL, DT_RELSZ, DT_REL);
	return 0;
}

struct hp_redirect_result hp_redirect_apply(const struct hp_redirect *redirects,
					    size_t count,
					    unsigned long long *objects_seen)
{
	struct scan scan = { .redirects = redirects,
			     .count = count,
			     .objects_seen = *objects_seen };

	dl_iterate_phdr(redirect_object, &scan);
	if (!scan.result.loading)
		*objects_seen = scan.objects;
	return scan.result;
}
