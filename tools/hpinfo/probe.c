/* --probe: really allocates from a strict pool, pins, writes every page, and times it. */
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "tools/hpinfo/hpinfo.h"
#include "tools/stats/text.h"

/* A request is taken in blocks, since a backend has a largest range. */
enum { LARGEST_BLOCK = 1 << 30 };

struct outcome {
	char *error, *backend; /* NULL if there is none */
	const char *backing;
	double allocate_ms, pin_ms;
};

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int keep_error(struct outcome *outcome, int err)
{
	if (err)
		outcome->error = format("%s", hugepin_last_error());
	return err;
}

static int allocate(struct hugepin_mpool *pool, const struct verdict *verdict,
		    size_t block, struct outcome *outcome)
{
	struct hugepin_mpool_info info = { .size = sizeof(info) };
	double start = now_ms();

	for (uint64_t done = 0; done < verdict->bytes; done += block) {
		size_t length = (size_t)MIN(block, verdict->bytes - done);
		void *memory;
		int err = hugepin_mpool_alloc(pool, length, 0, &memory);

		if (!err)
			err = hugepin_mpool_query(pool, memory, &info);
		if (err)
			return keep_error(outcome, err);
		for (size_t offset = 0; offset < length;
		     offset += (size_t)verdict->page_size)
			((volatile char *)memory)[offset] = 1;
	}
	outcome->allocate_ms = now_ms() - start;
	outcome->backing = hugepin_backing_name(info.backing);
	return 0;
}

static void run(const struct request *request, const struct verdict *verdict,
		const struct hugepin_backend *backend, struct outcome *outcome)
{
	struct hugepin_rcache_attr cache_attr = { .size = sizeof(cache_attr),
						  .backend = backend,
						  .watch = HUGEPIN_WATCH_NONE };
	struct hugepin_mpool_attr pool_attr = { .size = sizeof(pool_attr),
						.flags = HUGEPIN_MPOOL_STRICT,
						.page_size = (size_t)verdict->page_size,
						.mount = request->mount,
						.max_bytes = (size_t)verdict->bytes };
	struct hugepin_rcache *cache = NULL;
	size_t block = LARGEST_BLOCK;
	struct hugepin_mpool *pool;

	if (request->node != HUGEPIN_ALL_NODES) {
		pool_attr.numa = HUGEPIN_NUMA_NODE;
		pool_attr.node = request->node;
	}
	if (backend && backend->max_length)
		block = MIN(block, backend->max_length);
	block = MAX(block - block % pool_attr.page_size, pool_attr.page_size);

	if (keep_error(outcome, hugepin_mpool_create(&pool_attr, &pool)))
		return;
	/* The cache comes second, so that pinning has a time of its own. */
	if (!allocate(pool, verdict, block, outcome) && backend &&
	    !keep_error(outcome, hugepin_rcache_create(&cache_attr, &cache))) {
		double start = now_ms();

		keep_error(outcome, hugepin_mpool_add_cache(pool, cache,
							    HUGEPIN_ACCESS_LOCAL_WRITE));
		outcome->pin_ms = now_ms() - start;
	}
	hugepin_mpool_destroy(pool);
	if (cache)
		hugepin_rcache_destroy(cache);
}

static json_t *outcome_json(const struct verdict *verdict, const struct outcome *outcome)
{
	bool ok = !outcome->error;

	return need_memory(json_pack(
		"{sb so so so so so so so}", "ok", ok, "size", json_count(verdict->bytes),
		"page_size", json_count(verdict->page_size), "backing",
		json_text(outcome->backing), "backend", json_text(outcome->backend),
		"allocate_ms",
		outcome->backing ? json_real(outcome->allocate_ms) : json_null(),
		"pin_ms",
		ok && outcome->backend ? json_real(outcome->pin_ms) : json_null(),
		"error", json_text(outcome->error)));
}

static void print_outcome(const struct verdict *verdict, const struct outcome *outcome)
{
	printf("probe: %s %s of %s pages", outcome->backing ? "allocated" : "did not get",
	       human(verdict->bytes).text, human(verdict->page_size).text);
	if (outcome->backing)
		printf(" (%s) in %.2f ms", outcome->backing, outcome->allocate_ms);
	if (outcome->error) {
		char *error = need_memory(text_printable(outcome->error));

		printf("%s: %s", outcome->backing ? ", but could not pin" : "", error);
		free(error);
	} else if (outcome->backend) {
		printf(", pinned by %s in %.2f ms", outcome->backend, outcome->pin_ms);
	}
	putchar('\n');
}

bool probe(const struct request *request, const struct verdict *verdict, json_t *document)
{
	struct outcome outcome = { 0 };
	struct pinner pinner;
	bool ok;

	/* The command line alone says what to try, as it does for --check. */
	unsetenv("HUGEPIN_NODE");
	if ((size_t)verdict->bytes != verdict->bytes) {
		outcome.error = format("that is more than this process can address");
	} else if (request->unpinned) {
		run(request, verdict, NULL, &outcome);
	} else if (!keep_error(&outcome, pinner_open(&pinner))) {
		outcome.backend = format("%s", pinner.name);
		run(request, verdict, &pinner.backend, &outcome);
		pinner_close(&pinner);
	}

	if (document)
		json_object_set_new(document, "probe", outcome_json(verdict, &outcome));
	else
		print_outcome(verdict, &outcome);
	ok = !outcome.error;
	free(outcome.error);
	free(outcome.backend);
	return ok;
}
