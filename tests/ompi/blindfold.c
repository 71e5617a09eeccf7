/*
 * For tests only, through LD_PRELOAD: breaks invalidation, to show that the tests notice.
 * Every cache is made to rely on its caller's reports, and those are thrown away.
 */
#include <dlfcn.h>
#include <hugepin.h>

int hugepin_rcache_create(const struct hugepin_rcache_attr *attr,
			  struct hugepin_rcache **cache)
{
	void *library = dlopen("libhugepin.so.0", RTLD_LAZY | RTLD_NOLOAD);
	__typeof__(&hugepin_rcache_create) create = dlsym(library, __func__);
	struct hugepin_rcache_attr blind = *attr;

	blind.watch = HUGEPIN_WATCH_CALLER;
	return create(&blind, cache);
}

void hugepin_notify_unmap(void *address, size_t length)
{
	(void)address;
	(void)length;
}
