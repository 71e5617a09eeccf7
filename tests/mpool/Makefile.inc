check_LTLIBRARIES += tests/mpool/libfixture.la
tests_mpool_libfixture_la_SOURCES = tests/mpool/fixture.c tests/mpool/fixture.h \
	tests/mpool/guest.c tests/mpool/guest.h
MPOOL_TEST_LIBS = tests/mpool/libfixture.la $(TEST_LIBS)

MPOOL_TESTS = tests/mpool/blocks tests/mpool/chunks tests/mpool/model tests/mpool/threads
MPOOL_GUEST_TESTS = tests/mpool/hugetlb tests/mpool/numa tests/mpool/process
check_PROGRAMS += $(MPOOL_TESTS) $(MPOOL_GUEST_TESTS) tests/mpool/footprint \
	tests/mpool/misuse
HOST_TESTS += $(MPOOL_TESTS) tests/mpool/footprint tests/mpool/process \
	tests/mpool/checkers.sh
GUEST_TESTS += $(MPOOL_GUEST_TESTS)
SANITIZED_TESTS += $(MPOOL_TESTS)
PORTABLE_TESTS += $(MPOOL_TESTS)
EXTRA_DIST += tests/mpool/checkers.sh

tests_mpool_blocks_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_blocks_LDFLAGS = $(TEST_LINK)

tests_mpool_chunks_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_chunks_LDFLAGS = $(TEST_LINK)

tests_mpool_footprint_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_footprint_LDFLAGS = $(TEST_LINK)

tests_mpool_hugetlb_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_hugetlb_LDFLAGS = $(TEST_LINK)

tests_mpool_misuse_LDADD = libhugepin.la
tests_mpool_misuse_LDFLAGS = $(TEST_LINK)

tests_mpool_model_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_model_LDFLAGS = $(TEST_LINK)

tests_mpool_numa_LDADD = $(MPOOL_TEST_LIBS) $(NUMA_LIBS)
tests_mpool_numa_LDFLAGS = $(TEST_LINK)

tests_mpool_process_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_process_LDFLAGS = $(TEST_LINK)

tests_mpool_threads_LDADD = $(MPOOL_TEST_LIBS)
tests_mpool_threads_LDFLAGS = $(TEST_LINK)
