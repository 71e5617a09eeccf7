HPSTRESS_TESTS = tests/mpi/test-mpich.sh tests/mpi/test-options.sh \
	tests/mpi/test-patterns.sh tests/mpi/test-reports.sh
EXTRA_DIST += tests/mpi/mpi.sh $(HPSTRESS_TESTS)

if HAVE_MPI
HOST_TESTS += $(HPSTRESS_TESTS)
check_PROGRAMS += tests/mpi/hpstress-faulty
tests_mpi_hpstress_faulty_SOURCES = tests/mpi/faulty-mpi.c
tests_mpi_hpstress_faulty_CFLAGS = $(AM_CFLAGS) $(MPI_CFLAGS)
tests_mpi_hpstress_faulty_LDADD = tools/hpstress/libhpstress.la $(MPI_LIBS)
tests_mpi_hpstress_faulty_LDFLAGS = $(TEST_LINK) -Wl,--wrap=hugepin_mpool_alloc
endif

check_PROGRAMS += tests/mpi/test-sampler
HOST_TESTS += tests/mpi/test-sampler
tests_mpi_test_sampler_SOURCES = tests/mpi/test-sampler.c tools/hpstress/sampler.c
tests_mpi_test_sampler_LDADD = $(TEST_LIBS)
tests_mpi_test_sampler_LDFLAGS = $(TEST_LINK)
