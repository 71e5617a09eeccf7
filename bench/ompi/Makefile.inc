if HAVE_OMPI
noinst_PROGRAMS += bench/ompi/rcache-hits
bench_ompi_rcache_hits_SOURCES = bench/ompi/hits.c bench/ompi/hits.h bench/ompi/main.c
bench_ompi_rcache_hits_CPPFLAGS = $(OMPI_CPPFLAGS)
bench_ompi_rcache_hits_LDFLAGS = -no-install
bench_ompi_rcache_hits_LDADD = tests/ompi/libstandalone.la tools/stats/libstats.la \
	$(OMPI_LIBS)
EXTRA_bench_ompi_rcache_hits_DEPENDENCIES = $(component_LTLIBRARIES)
endif
