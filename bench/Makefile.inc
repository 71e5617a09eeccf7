if HAVE_UCX
noinst_LTLIBRARIES += bench/libucx-cache.la
bench_libucx_cache_la_SOURCES = bench/ucx-cache.c bench/ucx-cache.h
bench_libucx_cache_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
endif
