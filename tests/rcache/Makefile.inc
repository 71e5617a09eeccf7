check_LTLIBRARIES += tests/rcache/libfixture.la
tests_rcache_libfixture_la_SOURCES = tests/rcache/fixture.c tests/rcache/fixture.h

RCACHE_TESTS = tests/rcache/arguments tests/rcache/limits tests/rcache/ranges
check_PROGRAMS += $(RCACHE_TESTS)
HOST_TESTS += $(RCACHE_TESTS)
SANITIZED_TESTS += $(RCACHE_TESTS)
PORTABLE_TESTS += $(RCACHE_TESTS)

tests_rcache_arguments_LDADD = tests/rcache/libfixture.la $(TEST_LIBS)
tests_rcache_arguments_LDFLAGS = $(TEST_LINK)

tests_rcache_limits_LDADD = tests/rcache/libfixture.la $(TEST_LIBS)
tests_rcache_limits_LDFLAGS = $(TEST_LINK)

tests_rcache_ranges_LDADD = tests/rcache/libfixture.la $(TEST_LIBS)
tests_rcache_ranges_LDFLAGS = $(TEST_LINK)

# Not under the sanitizers or emulation, which map memory and fork in their own ways.
check_PROGRAMS += tests/rcache/process
HOST_TESTS += tests/rcache/process
tests_rcache_process_LDADD = tests/rcache/libfixture.la $(TEST_LIBS)
tests_rcache_process_LDFLAGS = $(TEST_LINK)
