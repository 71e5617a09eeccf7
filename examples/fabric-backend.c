/* A backend of one's own, over libfabric. FI_PROVIDER chooses the provider. */
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "example.h"

static int fabric_pin(void *domain, void *address, size_t length, unsigned access,
		      void **handle)
{
	static atomic_uint next_key; /* for providers that leave the choice to us */
	uint64_t rights = FI_SEND | FI_WRITE;
	struct fid_mr *mr;
	int err;

	if (access & HUGEPIN_ACCESS_LOCAL_WRITE)
		rights |= FI_RECV | FI_READ;
	if (access & HUGEPIN_ACCESS_REMOTE_READ)
		rights |= FI_REMOTE_READ;
	if (access & (HUGEPIN_ACCESS_REMOTE_WRITE | HUGEPIN_ACCESS_REMOTE_ATOMIC))
		rights |= FI_REMOTE_WRITE;

	err = fi_mr_reg(domain, address, length, rights, 0, next_key++, 0, &mr, NULL);
	if (err == -FI_ENOKEY)
		return -ENOSPC; /* the cache evicts, and calls again */
	if (err)
		return -err < FI_ERRNO_OFFSET ? err : -EIO;
	*handle = mr;
	return 0;
}

static void fabric_unpin(void *domain, void *handle)
{
	(void)domain;
	fi_close(&((struct fid_mr *)handle)->fid);
}

static void register_twice(struct fid_domain *domain)
{
	struct hugepin_backend backend = { .size = sizeof(backend),
					   .context = domain,
					   .pin = fabric_pin,
					   .unpin = fabric_unpin };
	struct hugepin_rcache *cache = must_create_cache(&backend);
	static char buffer[65536];

	for (int i = 0; i < 2; i++) {
		struct hugepin_region *region;

		must_hugepin(hugepin_rcache_get(cache, buffer + sizeof(buffer) / 2, 1024,
						HUGEPIN_ACCESS_REMOTE_READ, &region));
		printf("key %" PRIu64 "\n", fi_mr_key(hugepin_region_handle(region)));
		hugepin_rcache_put(cache, region);
	}
	must_hugepin(hugepin_rcache_destroy(cache));
}

int main(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;

	if (!hints)
		abort();
	hints->caps = FI_RMA;
	hints->domain_attr->threading = FI_THREAD_SAFE; /* any thread may unpin */
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	must(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info), "fi_getinfo");
	must(fi_fabric(info->fabric_attr, &fabric, NULL), "fi_fabric");
	must(fi_domain(fabric, info, &domain, NULL), "fi_domain");

	register_twice(domain);

	must(fi_close(&domain->fid), "closing the domain");
	fi_close(&fabric->fid);
	fi_freeinfo(info);
	fi_freeinfo(hints);
	return 0;
}
