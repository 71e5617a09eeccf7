EXTRA_DIST += tests/ompi/guest.sh tests/ompi/host.sh tests/ompi/mpirun.sh \
	tests/ompi/patterns.sh tests/ompi/stale-demo

if HAVE_OMPI
# Open MPI's frameworks without MPI; the benchmark uses them too.
noinst_LTLIBRARIES += tests/ompi/libstandalone.la
tests_ompi_libstandalone_la_SOURCES = tests/ompi/standalone.c tests/ompi/standalone.h
tests_ompi_libstandalone_la_CPPFLAGS = $(OMPI_CPPFLAGS) \
	-DCOMPONENT_DIR='"$(abs_builddir)/ompi/.libs"'

check_LTLIBRARIES += tests/ompi/libfake-transport.la
tests_ompi_libfake_transport_la_SOURCES = tests/ompi/fake-transport.c \
	tests/ompi/fake-transport.h tests/ompi/raw-mmap.h
tests_ompi_libfake_transport_la_CPPFLAGS = $(OMPI_CPPFLAGS)
tests_ompi_libfake_transport_la_LIBADD = tests/ompi/libstandalone.la

check_PROGRAMS += tests/ompi/test-rcache tests/ompi/test-mpool
tests_ompi_test_rcache_CPPFLAGS = $(OMPI_CPPFLAGS)
tests_ompi_test_rcache_LDFLAGS = $(TEST_LINK)
tests_ompi_test_rcache_LDADD = tests/ompi/libfake-transport.la $(TEST_LIBS) $(OMPI_LIBS)
tests_ompi_test_mpool_CPPFLAGS = $(OMPI_CPPFLAGS)
tests_ompi_test_mpool_LDFLAGS = $(TEST_LINK)
tests_ompi_test_mpool_LDADD = tests/ompi/libfake-transport.la $(TEST_LIBS) $(OMPI_LIBS)

# Plain MPI programs, which know nothing of the library.
check_PROGRAMS += tests/ompi/alloc-mem tests/ompi/remap-alltoall
tests_ompi_alloc_mem_CPPFLAGS = $(OMPI_CPPFLAGS)
tests_ompi_alloc_mem_LDADD = $(OMPI_MPI_LIBS)
tests_ompi_remap_alltoall_CPPFLAGS = $(OMPI_CPPFLAGS)
tests_ompi_remap_alltoall_LDADD = $(OMPI_MPI_LIBS)

# For LD_PRELOAD.
check_LTLIBRARIES += tests/ompi/blindfold.la tests/ompi/roce-shim.la
tests_ompi_blindfold_la_SOURCES = tests/ompi/blindfold.c
tests_ompi_blindfold_la_LDFLAGS = $(TEST_MODULE)
tests_ompi_roce_shim_la_SOURCES = tests/ompi/roce-shim.c
tests_ompi_roce_shim_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
tests_ompi_roce_shim_la_LDFLAGS = $(TEST_MODULE)

# Which Open MPI the scripts run.
noinst_DATA += tests/ompi/programs.sh
CLEANFILES += tests/ompi/programs.sh
tests/ompi/programs.sh: Makefile
	$(AM_V_GEN)$(MKDIR_P) tests/ompi && \
		echo "mpirun='$(OMPI_MPIRUN)' ompi_info='$(OMPI_INFO)'" >$@

HOST_TESTS += tests/ompi/test-rcache tests/ompi/test-mpool tests/ompi/host.sh
GUEST_NEW_TESTS += tests/ompi/guest.sh
endif
