if HAVE_UCX
noinst_LTLIBRARIES += bench/libucx-cache.la
bench_libucx_cache_la_SOURCES = bench/ucx-cache.c bench/ucx-cache.h
bench_libucx_cache_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
endif

# Not installed: it is linked to whichever peers this build found.
noinst_PROGRAMS += bench/hpbench
bench_hpbench_SOURCES = bench/backend.c bench/backend.h bench/bench.h bench/buffers.c \
	bench/buffers.h bench/fence.c bench/fence.h bench/grdma-cache.c \
	bench/grdma-cache.h bench/main.c bench/results.c bench/results.h bench/rows.c \
	bench/subject.c bench/subject.h bench/table.c bench/timer.c bench/timer.h \
	bench/work.h bench/work-bystanders.c bench/work-command.c bench/work-hits.c \
	bench/work-memory.c bench/work-misses.c bench/work-pool.c bench/work-upkeep.c \
	bench/worker.c bench/worker.h
bench_hpbench_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) $(UCX_CFLAGS)
bench_hpbench_LDADD = libhugepin.la tools/stats/libstats.la $(JANSSON_LIBS)
# With a RUNPATH, not an RPATH, LD_LIBRARY_PATH can choose the installed library.
bench_hpbench_LDFLAGS = -no-install -Wl,--enable-new-dtags
if HAVE_OMPI
bench_hpbench_CPPFLAGS += $(OMPI_CFLAGS)
bench_hpbench_LDADD += $(OMPI_LIBS)
endif

# The same program again, for the contenders that need UCX in their process.
if HAVE_UCX
noinst_PROGRAMS += bench/hpbench-ucx
bench_hpbench_ucx_SOURCES = $(bench_hpbench_SOURCES)
bench_hpbench_ucx_CPPFLAGS = $(bench_hpbench_CPPFLAGS) -DLINKED_TO_UCX
bench_hpbench_ucx_LDADD = $(bench_hpbench_LDADD) bench/libucx-cache.la $(UCX_LIBS)
bench_hpbench_ucx_LDFLAGS = $(bench_hpbench_LDFLAGS)
EXTRA_bench_hpbench_DEPENDENCIES = bench/hpbench-ucx$(EXEEXT)
endif

EXTRA_DIST += bench/chart bench/hpstress-sample bench/run bench/smoke-test
CLEANFILES += bench/results.csv bench/results.json
HOST_TESTS += bench/smoke-test
