/* RDMA devices: which there are, their nodes and limits, and one to pin with. */
#include <dirent.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "tools/hpinfo/hpinfo.h"

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int read_node(const char *directory, const char *name)
{
	char *path = format("%s/%s/device/numa_node", directory, name), line[16];
	FILE *file = fopen(path, "re");
	int node = -1;

	free(path);
	if (!file)
		return node;
	if (fgets(line, sizeof(line), file) && line[0] >= '0' && line[0] <= '9')
		node = (int)strtol(line, NULL, 10);
	fclose(file);
	return node;
}

static void query(struct ibv_device **list, struct device *device)
{
	struct ibv_device_attr limits;
	struct ibv_context *context;
	int failure;

	device->queried = true;
	while (list && *list && strcmp(ibv_get_device_name(*list), device->name) != 0)
		list++;
	if (!list || !*list) {
		device->error = "no verbs provider, or no file in /dev/infiniband";
		return;
	}
	context = ibv_open_device(*list);
	if (!context) {
		device->error = strerror(errno);
		return;
	}
	failure = ibv_query_device(context, &limits);
	ibv_close_device(context);
	if (failure) {
		device->error = strerror(failure);
		return;
	}
	device->max_regions = (uint64_t)limits.max_mr;
	device->max_region_size = limits.max_mr_size;
}

/* From /sys, which also shows the devices that a container was not given. */
void for_each_device(const struct machine *machine,
		     void (*visit)(const struct device *device, void *context),
		     void *context)
{
	char *directory = format("%s/sys/class/infiniband",
				 machine->sysroot ? machine->sysroot : "");
	struct ibv_device **list = NULL;
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_visible, versionsort);

	if (count > 0 && !machine->sysroot)
		list = ibv_get_device_list(NULL);
	for (int i = 0; i < count; i++) {
		struct device device = { .name = entries[i]->d_name,
					 .node = read_node(directory,
							   entries[i]->d_name) };

		if (!machine->sysroot)
			query(list, &device);
		visit(&device, context);
		free(entries[i]);
	}
	if (list)
		ibv_free_device_list(list);
	free(entries);
	free(directory);
}

static bool open_verbs(struct ibv_device *device, struct pinner *pinner)
{
	struct ibv_context *context = ibv_open_device(device);
	struct ibv_pd *domain = context ? ibv_alloc_pd(context) : NULL;

	if (domain && !hugepin_backend_verbs(domain, &pinner->backend)) {
		pinner->domain = domain;
		pinner->name = ibv_get_device_name(context->device);
		return true;
	}
	if (domain)
		ibv_dealloc_pd(domain);
	if (context)
		ibv_close_device(context);
	return false;
}

int pinner_open(struct pinner *pinner)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	*pinner = (struct pinner){ .backend.size = sizeof(pinner->backend),
				   .name = "io_uring" };
	for (size_t i = 0; list && list[i] && !open_verbs(list[i], pinner); i++)
		continue;
	if (list)
		ibv_free_device_list(list);
	return pinner->domain ? 0 : hugepin_backend_uring(NULL, 0, &pinner->backend);
}

void pinner_close(struct pinner *pinner)
{
	hugepin_backend_release(&pinner->backend);
	if (pinner->domain) {
		struct ibv_context *context = pinner->domain->context;

		ibv_dealloc_pd(pinner->domain);
		ibv_close_device(context);
	}
}
