/* A loaded ELF object: what it imports and exports. Nothing here locks or allocates. */
#pragma once

#include <link.h>

#include "common/range.h"

struct hp_object {
	struct dl_phdr_info info;
	struct hp_range extent;
	uintptr_t tags[DT_JMPREL + 1], gnu_hash, versions;
};

struct hp_import {
	const char *name;
	uintptr_t *slot;
	bool is_call; /* in the table of calls, not among pointers that the object sets */
};

typedef void hp_import_fn(void *context, const struct hp_object *object,
			  const struct hp_import *import);

/* Both return false during a load: an object is listed before it is relocated. */
bool hp_object_read(const struct dl_phdr_info *info, struct hp_object *object);
bool hp_object_read_map(const struct link_map *map, struct hp_object *object);

void hp_object_each_import(const struct hp_object *object, hp_import_fn *visit,
			   void *context);
void hp_object_write_slot(const struct hp_object *object, uintptr_t *slot,
			  uintptr_t value);

/* The address of a function that the object defines, in its default version, or 0. */
uintptr_t hp_object_export(const struct hp_object *object, const char *name);

/* The object that holds @address, or NULL. */
const struct link_map *hp_object_at(const void *address);
