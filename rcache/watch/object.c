#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rcache/watch/object.h"

#if __ELF_NATIVE_CLASS == 64
#define SYMBOL_OF(info) ELF64_R_SYM(info)
#else
#define SYMBOL_OF(info) ELF32_R_SYM(info)
#endif

enum { OLD_VERSION = 0x8000 };

/* It is followed by a filter, the buckets, and a hash for each symbol from the first. */
struct gnu_hash {
	uint32_t buckets, first_symbol, filter_words, filter_shift;
};

const struct link_map *hp_object_at(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

static const ElfW(Phdr) *
	find_segment(const struct dl_phdr_info *info, ElfW(Word) type, uintptr_t address)
{
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == type &&
		    (!address ||
		     address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz))
			return segment;
	}
	return NULL;
}

bool hp_object_read(const struct dl_phdr_info *info, struct hp_object *object)
{
	const ElfW(Phdr) *segment = find_segment(info, PT_DYNAMIC, 0);
	struct dl_find_object found;
	ElfW(Dyn) * entry;

	*object = (struct hp_object){ .info = *info };
	if (!segment)
		return true;
	entry = (ElfW(Dyn) *)(info->dlpi_addr + segment->p_vaddr);
	if (_dl_find_object(entry, &found) != 0)
		return false;
	object->extent =
		(struct hp_range){ info->dlpi_addr, (uintptr_t)found.dlfo_map_end - 1 };
	for (; entry->d_tag != DT_NULL; entry++) {
		if ((size_t)entry->d_tag < HP_COUNT(object->tags))
			object->tags[entry->d_tag] = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_GNU_HASH)
			object->gnu_hash = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_VERSYM)
			object->versions = entry->d_un.d_ptr;
	}
	return true;
}

bool hp_object_read_map(const struct link_map *map, struct hp_object *object)
{
	struct dl_phdr_info info = { .dlpi_addr = map->l_addr };
	struct dl_find_object found = { 0 };

	if (map->l_ld && _dl_find_object(map->l_ld, &found) != 0)
		return false;
	/* The loader is in each namespace by proxy, and reads as an empty object. */
	if (found.dlfo_link_map == map &&
	    memcmp(found.dlfo_map_start, ELFMAG, SELFMAG) == 0) {
		const ElfW(Ehdr) *header = found.dlfo_map_start;

		info.dlpi_phdr = (const void *)((const char *)header + header->e_phoff);
		info.dlpi_phnum = header->e_phnum;
	}
	return hp_object_read(&info, object);
}

/* The loader has added the object's base to a tag, unless the tags are read-only. */
static const void *address_of(const struct hp_object *object, uintptr_t tag)
{
	uintptr_t base = object->info.dlpi_addr;

	return (const void *)(tag + (tag < base ? base : 0));
}

static void visit_table(const struct hp_object *object, size_t table_tag, size_t size_tag,
			size_t kind, hp_import_fn *visit, void *context)
{
	size_t stride = kind == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	const ElfW(Sym) *symbols = address_of(object, object->tags[DT_SYMTAB]);
	const char *names = address_of(object, object->tags[DT_STRTAB]);
	const char *table = address_of(object, object->tags[table_tag]);

	for (size_t at = 0; object->tags[table_tag] && at < object->tags[size_tag];
	     at += stride) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(relocation->r_info)];
		uintptr_t slot = object->info.dlpi_addr + relocation->r_offset;

		if (symbol->st_name && symbol->st_shndx == SHN_UNDEF &&
		    slot % sizeof(slot) == 0)
			visit(context, object,
			      &(struct hp_import){ names + symbol->st_name,
						   (uintptr_t *)slot,
						   table_tag == DT_JMPREL });
	}
}

void hp_object_each_import(const struct hp_object *object, hp_import_fn *visit,
			   void *context)
{
	visit_table(object, DT_JMPREL, DT_PLTRELSZ, object->tags[DT_PLTREL], visit,
		    context);
	visit_table(object, DT_RELA, DT_RELASZ, DT_RELA, visit, context);
	visit_table(object, DT_REL, DT_RELSZ, DT_REL, visit, context);
}

void hp_object_write_slot(const struct hp_object *object, uintptr_t *slot,
			  uintptr_t value)
{
	const struct dl_phdr_info *info = &object->info;
	const ElfW(Phdr) *load = find_segment(info, PT_LOAD, (uintptr_t)slot);
	const ElfW(Phdr) *relro = find_segment(info, PT_GNU_RELRO, (uintptr_t)slot);
	size_t page_size = (size_t)getpagesize();
	uintptr_t start = relro ? info->dlpi_addr + relro->p_vaddr : 0;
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

uintptr_t hp_object_export(const struct hp_object *object, const char *name)
{
	const ElfW(Sym) *symbols = address_of(object, object->tags[DT_SYMTAB]);
	const char *names = address_of(object, object->tags[DT_STRTAB]);
	const struct gnu_hash *table = address_of(object, object->gnu_hash);
	const ElfW(Versym) *versions = address_of(object, object->versions);
	const uint32_t *buckets;
	uint32_t hash = 5381;

	if (!object->gnu_hash || !table->buckets)
		return 0;
	buckets =
		(const uint32_t *)((const uintptr_t *)(table + 1) + table->filter_words);
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	for (uint32_t i = buckets[hash % table->buckets]; i; i++) {
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    ELF32_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
		    !(object->versions && (versions[i] & OLD_VERSION)) &&
		    strcmp(names + symbols[i].st_name, name) == 0)
			return object->info.dlpi_addr + symbols[i].st_value;
		/* The low bit of a symbol's hash ends its bucket. */
		if (buckets[table->buckets + i - table->first_symbol] & 1)
			break;
	}
	return 0;
}
