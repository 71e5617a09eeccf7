/* Structs that begin with their size, from headers older and newer than the library. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "common/common.h"

/* Anything larger is an uninitialised size, not a future header. */
enum { LARGEST_STRUCT = 4096 };

static int read_size(const char *name, const void *theirs, size_t least, size_t *size)
{
	memcpy(size, theirs, sizeof(*size));
	if (*size < least || *size > LARGEST_STRUCT)
		return hp_fail(-EINVAL, "%s.size is %zu: set it to sizeof(struct %s)",
			       name, *size, name);
	return 0;
}

int hp_struct_import(const char *name, const void *theirs, size_t least, void *ours,
		     size_t our_size)
{
	const unsigned char *bytes = theirs;
	size_t size;
	int err;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	err = read_size(name, theirs, least, &size);
	if (err)
		return err;
	for (size_t i = our_size; i < size; i++) {
		if (bytes[i])
			return hp_fail(-E2BIG, "%s sets a field that version %s lacks",
				       name, PACKAGE_VERSION);
	}
	memcpy(ours, theirs, MIN(size, our_size));
	return 0;
}

int hp_struct_export(const char *name, const void *ours, size_t our_size, void *theirs)
{
	size_t size;
	int err;

	if (!theirs)
		return hp_fail(-EINVAL, "the struct %s is NULL", name);
	err = read_size(name, theirs, sizeof(size), &size);
	if (err)
		return err;
	memset(theirs, 0, size);
	memcpy(theirs, ours, MIN(size, our_size));
	memcpy(theirs, &size, sizeof(size));
	return 0;
}
