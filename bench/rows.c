/* Who competes, on what, and what the targets are. */
#include <stdio.h>

#include "bench/work.h"

static const struct contender by_default = { "default", .cache = CACHE_HUGEPIN };
static const struct contender hooks = { "hooks", CACHE_HUGEPIN,
					.watch = HUGEPIN_WATCH_HOOKS };
static const struct contender caller = { "caller", CACHE_HUGEPIN,
					 .watch = HUGEPIN_WATCH_CALLER };
static const struct contender stable = { "stable", CACHE_HUGEPIN,
					 .memory = MEMORY_STABLE };
static const struct contender pool = { "pool", CACHE_HUGEPIN, .memory = MEMORY_POOL };
static const struct contender hugetlb_pool = { "hugetlb-pool", CACHE_HUGEPIN,
					       .memory = MEMORY_HUGETLB_POOL };
static const struct contender hpinfo = { "hpinfo",
					 .command = { "hpinfo", "--pools", "--mounts" } };
static const struct contender components = { "components",
					     .command = { "hpstress-sample", "with" } };

static const struct contender stock = { "stock",
					.command = { "hpstress-sample", "without" } };
static const struct contender no_cache = { "no-cache", .cache = CACHE_NONE };
static const struct contender fence = { "fence", .cache = CACHE_FENCE };
static const struct contender grdma = { "grdma", .cache = CACHE_GRDMA };
static const struct contender ucx = { "ucx", .cache = CACHE_UCX };
static const struct contender ucx_unhooked = { "ucx-unhooked", CACHE_UCX,
					       .watch = HUGEPIN_WATCH_CALLER };
static const struct contender hugeadm = {
	"hugeadm", .command = { "hugeadm", "--pool-list", "--list-all-mounts" }
};

/* An allocator is best for a cache when it never gives pages back. */
static const struct contender mimalloc = {
	"mimalloc+ucx",
	CACHE_UCX,
	.environment = { "LD_PRELOAD=libmimalloc.so.2", "MIMALLOC_PURGE_DELAY=-1",
			 "MIMALLOC_ALLOW_DECOMMIT=0", "MIMALLOC_PAGE_RESET=0" },
	.allocator_symbol = "mi_version",
};
static const struct contender jemalloc = {
	"jemalloc+ucx",
	CACHE_UCX,
	.environment = { "LD_PRELOAD=libjemalloc.so.2",
			 "MALLOC_CONF=dirty_decay_ms:-1,muzzy_decay_ms:-1,oversize_threshold:0,tcache_max:8388608" },
	.allocator_symbol = "mallctl",
};
static const struct contender glibc = {
	"glibc+ucx",
	CACHE_UCX,
	.environment = { "GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x7fffffff" },
};
static const struct contender malloc_thp = {
	"malloc-thp",
	CACHE_NONE,
	.environment = { "GLIBC_TUNABLES=glibc.malloc.hugetlb=1" },
};
static const struct contender plain_malloc = { "malloc", .cache = CACHE_NONE };

#define NO_SYSTEM_CALL &pool, &stable, &caller, &hooks
#define SMALL (16 * KIB)

/*
 * How much a tenfold load may raise a total, and the cost of one operation. There is room
 * for outgrowing the processor's caches; a quadratic cost would show as 100 and as 10.
 */
enum { LINEAR = 20, FLAT = 3 };

/* clang-format off */
#define USUAL_AND_TENFOLD \
	{ { "10000", 10000, .size = SMALL }, { "100000", 100000, SMALL, .tenfold = true } }

static const struct family families[] = {
	{ "hit", "get and put, among N regions of up to 16 KiB",
	  .measure = work_hit, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx, &grdma },
	  .target = { TARGET_FASTER, 3 },
	  .loads = { { "1", 1, .size = SMALL }, { "64", 64, .size = SMALL }, { "1024", 1024, .size = SMALL },
		     { "16384", 16384, .size = SMALL } } },
	{ "hit-many", "get and put, among N regions of up to 2 KiB",
	  .measure = work_hit, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "262144", 262144, .size = 2 * KIB } } },
	{ "hit-large", "get and put at random offsets, in 32 regions of up to N bytes",
	  .measure = work_hit, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx, &grdma },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "1M", 32, .size = MIB }, { "16M", 32, .size = 16 * MIB } } },
	{ "hit-handle", "get, read the handle and put, among N regions",
	  .measure = work_hit_handle, .ours = { &pool, &caller }, .peers = { &ucx },
	  .loads = { { "1024", 1024, .size = SMALL } } },
	{ "hit-shared", "get and put on two threads that share N regions",
	  .measure = work_hit, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx, &grdma },
	  .target = { TARGET_FASTER, 10 },
	  .loads = { { "1", 1, SMALL, .threads = 2 }, { "1024", 1024, SMALL, .threads = 2 } } },
	{ "hit-private", "get and put on two threads, each with half of N regions",
	  .measure = work_hit_private, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx },
	  .target = { TARGET_FASTER, 10 },
	  .loads = { { "1024", 1024, SMALL, .threads = 2 } } },
	{ "put-elsewhere", "get on one thread and put on another, among N regions",
	  .measure = work_put_elsewhere, .ours = { NO_SYSTEM_CALL }, .peers = { &ucx },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "1024", 1024, .size = SMALL } } },
	{ "default-hit", "get and put in the default mode, among 1024 regions",
	  .measure = work_hit, .ours = { &by_default }, .peers = { &fence, &ucx },
	  .target = { TARGET_ABOVE, 20 },
	  .loads = { { "one-thread", 1024, .size = SMALL },
		     { "idle-thread", 1024, SMALL, .idle_threads = 1 },
		     { "two-threads", 1024, SMALL, .threads = 2 } } },
	{ "get-many", "get a batch of 16 buffers in the default mode, and put them",
	  .measure = work_get_many, .ours = { &by_default }, .peers = { &fence, &ucx },
	  .target = { TARGET_ABOVE, 12 * BATCH_BUFFERS },
	  .loads = { { "one-thread", 1024, .size = SMALL },
		     { "idle-thread", 1024, SMALL, .idle_threads = 1 } } },
	{ "pinned-hit", "get and put with real pinning, in 4 buffers of up to N bytes",
	  .measure = work_hit_pinned, .ours = { &by_default }, .peers = { &no_cache },
	  .loads = { { "64K", 4, .size = 64 * KIB, .idle_threads = 1 } } },
	{ "miss", "a miss that evicts, in a cache of N regions",
	  .measure = work_miss, .ours = { &caller }, .peers = { &ucx_unhooked },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "64", 64, .size = SMALL }, { "1024", 1024, .size = SMALL }, { "16384", 16384, .size = SMALL } } },
	{ "miss-searched", "the same, with an invalidation after every 16 misses",
	  .measure = work_miss_searched, .ours = { &caller }, .peers = { &ucx_unhooked },
	  .loads = { { "1024", 1024, .size = SMALL } } },
	{ "default-miss", "a miss that evicts, in a watched cache of 1024 regions",
	  .measure = work_miss, .ours = { &by_default, &hooks }, .peers = { &ucx },
	  .loads = { { "one-thread", 1024, .size = SMALL },
		     { "idle-thread", 1024, SMALL, .idle_threads = 1 } } },
	{ "remap", "mmap N bytes, touch, get, put and munmap, with real pinning",
	  .measure = work_remap, .ours = { &by_default },
	  .peers = { &ucx, &grdma, &no_cache }, .target = { TARGET_WITHIN, 1.25 },
	  .loads = { { "64K", .size = 64 * KIB }, { "256K", .size = 256 * KIB },
		     { "1M", .size = MIB }, { "16M", .size = 16 * MIB } } },
	{ "remap-malloc", "the same by malloc and free, of a block that glibc maps",
	  .measure = work_remap_malloc, .ours = { &by_default }, .peers = { &ucx },
	  .loads = { { "256K", .size = 256 * KIB } } },
	{ "munmap-apart", "munmap N bytes that were never registered",
	  .measure = work_munmap_apart, .ours = { &by_default, &hooks },
	  .peers = { &no_cache, &ucx }, .target = { TARGET_WITHIN, 1.05 },
	  .loads = { { "64K", 2048, .size = 64 * KIB } } },
	{ "munmap-beside", "the same, where the kernel joined them to a registered mapping",
	  .measure = work_munmap_beside, .ours = { &by_default, &hooks },
	  .peers = { &no_cache, &ucx }, .target = { TARGET_WITHIN, 1.05 },
	  .loads = { { "64K", 2048, .size = 64 * KIB } } },
	{ "free", "free and malloc up to N bytes that are never registered",
	  .measure = work_free, .ours = { &by_default, &hooks },
	  .peers = { &no_cache, &ucx }, .target = { TARGET_WITHIN, 1.05 },
	  .loads = { { "1K", .size = KIB }, { "1M", .size = MIB } } },
	{ "window", "bytes pinned for each byte, as a 256 KiB window slides over N", "x",
	  .measure = work_window, .ours = { &by_default, &caller }, .peers = { &ucx },
	  .target = { TARGET_AT_MOST, 3 }, .exact = true,
	  .loads = { { "1G", 1024, .size = 256 * KIB }, { "10G", 10240, .size = 256 * KIB } } },
	{ "half-window", "the same, by steps of half the window", "x",
	  .measure = work_half_window, .ours = { &by_default, &caller }, .peers = { &ucx },
	  .target = { TARGET_AT_MOST, 3 }, .exact = true,
	  .loads = { { "1G", 1024, .size = 256 * KIB }, { "10G", 10240, .size = 256 * KIB } } },
	{ "alloc", "alloc up to N bytes, get, put and free",
	  .measure = work_alloc, .ours = { &pool }, .peers = { &mimalloc, &jemalloc, &glibc },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "1K", 1, .size = KIB }, { "64K", 1, .size = 64 * KIB },
		     { "4M", 1, .size = 4 * MIB },
		     { "64K-256-live", 256, .size = 64 * KIB },
		     { "4M-64-live", 64, .size = 4 * MIB } } },
	{ "alloc-two-threads", "the same on two threads",
	  .measure = work_alloc, .ours = { &pool }, .peers = { &mimalloc, &jemalloc, &glibc },
	  .target = { TARGET_FASTER, 2 },
	  .loads = { { "1K", 1, .size = KIB, .threads = 2 },
		     { "64K", 1, .size = 64 * KIB, .threads = 2 },
		     { "4M", 1, .size = 4 * MIB, .threads = 2 } } },
	{ "first-use", "alloc, get and put N new bytes, with real pinning",
	  .measure = work_first_use, .ours = { &hugetlb_pool, &pool },
	  .peers = { &plain_malloc, &malloc_thp }, .target = { TARGET_FASTER, 10 },
	  .loads = { { "16M", 4, .size = 16 * MIB } } },
	{ "bookkeeping", "resident memory for each of 65536 regions of N", "B",
	  .measure = work_bookkeeping, .ours = { &by_default, &caller }, .peers = { &ucx },
	  .target = { TARGET_AT_MOST, 192 }, .exact = true,
	  .loads = { { "page", 65536, .size = 1 }, { "64K", 65536, .size = 64 * KIB },
		     { "1M", 65536, .size = MIB } } },
	{ "churn", "peak resident memory in a churn's second half, less its first", "B",
	  .measure = work_churn, .ours = { &by_default },
	  .target = { TARGET_AT_MOST, 0 }, .exact = true, .on_request = true,
	  .loads = { { "1min", 60, .size = 64 * KIB }, { "10min", 600, .size = 64 * KIB } } },

	{ "create", "create N caches, use each once, and destroy them",
	  .measure = work_create, .ours = { &by_default, &caller }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, LINEAR },
	  .loads = { { "1", 1, .size = SMALL }, { "10", 10, SMALL, .tenfold = true } } },
	{ "destroy", "destroy a cache of N regions",
	  .measure = work_destroy, .ours = { &by_default }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, LINEAR }, .loads = USUAL_AND_TENFOLD },
	{ "flush", "flush N regions",
	  .measure = work_flush, .ours = { &by_default },
	  .target = { TARGET_GROWTH, LINEAR }, .loads = USUAL_AND_TENFOLD },
	{ "invalidate-all", "invalidate a range that holds N regions",
	  .measure = work_invalidate_all, .ours = { &by_default }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, LINEAR }, .loads = USUAL_AND_TENFOLD },
	{ "invalidate-one", "invalidate one of N regions, and get it again",
	  .measure = work_invalidate_one, .ours = { &caller }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, FLAT }, .loads = USUAL_AND_TENFOLD },
	{ "fork", "fork and wait, with N regions cached",
	  .measure = work_fork, .ours = { &by_default }, .peers = { &ucx, &no_cache },
	  .target = { TARGET_GROWTH, LINEAR }, .loads = USUAL_AND_TENFOLD },
	{ "realloc", "grow a buffer to N by 64 KiB steps, writing, getting and putting",
	  .measure = work_realloc, .ours = { &pool }, .peers = { &jemalloc, &glibc, &mimalloc },
	  .target = { TARGET_GROWTH, LINEAR },
	  .loads = { { "4M", 64, .size = 64 * KIB },
		     { "40M", 640, .size = 64 * KIB, .tenfold = true } } },
	{ "mappings", "map a page anew, get and put, among N mappings",
	  .measure = work_mappings, .ours = { &by_default }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, FLAT },
	  .loads = { { "5000", 5000, .size = 1 }, { "50000", 50000, .size = 1, .tenfold = true },
		     { "500000", 500000, .size = 1, .tenfold = true } } },
	{ "mappings-no-query", "the same, as on a kernel without PROCMAP_QUERY",
	  .measure = work_mappings_no_query, .ours = { &by_default }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, FLAT },
	  .loads = { { "5000", 5000, .size = 1 }, { "50000", 50000, .size = 1, .tenfold = true },
		     { "500000", 500000, .size = 1, .tenfold = true } } },
	{ "threads-hit", "get and put on N threads that share 64 regions",
	  .measure = work_hit, .ours = { &caller, &by_default }, .peers = { &ucx },
	  .target = { TARGET_GROWTH, FLAT },
	  .loads = { { "64", 64, SMALL, .threads = 64 },
		     { "640", 64, SMALL, .threads = 640, .tenfold = true } } },
	{ "threads-miss", "a miss that evicts, while N threads that used the cache sleep",
	  .measure = work_miss, .ours = { &caller }, .peers = { &ucx_unhooked },
	  .target = { TARGET_GROWTH, FLAT },
	  .loads = { { "64", 1024, SMALL, .idle_threads = 64 },
		     { "640", 1024, SMALL, .idle_threads = 640, .tenfold = true } } },
	{ "hpinfo", "list this machine's hugepage pools and mounts",
	  .measure = work_command, .ours = { &hpinfo }, .peers = { &hugeadm },
	  .target = { TARGET_FASTER, 1 }, .loads = { { .label = "machine" } } },
	{ "hpinfo-mounts", "report a saved machine with N mounts, a tenth of them hugetlbfs",
	  .measure = work_mount_table, .ours = { &hpinfo }, .target = { TARGET_GROWTH, LINEAR },
	  .loads = { { .label = "1000", 1000 }, { "10000", 10000, .tenfold = true } } },
	{ "hpstress", "Alltoall of N on two ranks of Open MPI, over libfabric on loopback",
	  .measure = work_script, .ours = { &components }, .peers = { &stock },
	  .target = { TARGET_GROWTH, LINEAR }, .on_request = true,
	  .loads = { { "256K", .size = 256 * KIB },
		     { "2560K", .size = 2560 * KIB, .tenfold = true } } },
	{ 0 }
};
/* clang-format on */

bool row_next(struct row *row)
{
	if (!row->family) {
		row->family = families;
		row->load = families->loads;
	} else if (++row->load == row->family->loads + MAX_LOADS || !row->load->label) {
		row->load = (++row->family)->loads;
	}
	if (!row->family->name)
		return false;

	snprintf(row->name, sizeof(row->name), "%s/%s", row->family->name,
		 row->load->label);
	return true;
}

size_t row_our_count(const struct row *row)
{
	size_t count = 0;

	while (row->family->ours[count])
		count++;
	return count;
}

const struct contender *row_contender(const struct row *row, size_t index)
{
	size_t ours = row_our_count(row);

	return index < ours ? row->family->ours[index] : row->family->peers[index - ours];
}

const char *row_unit(const struct row *row)
{
	return row->family->unit ? row->family->unit : "ns";
}
