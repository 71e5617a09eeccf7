hugepage_tests = tests/hugepage/test-hugepage tests/hugepage/test-fuzz-size \
	tests/hugepage/test-fuzz-mounts
check_PROGRAMS += $(hugepage_tests)
HOST_TESTS += $(hugepage_tests)
SANITIZED_TESTS += $(hugepage_tests)
PORTABLE_TESTS += $(hugepage_tests)

tests_hugepage_test_hugepage_SOURCES = tests/hugepage/sysroot.c tests/hugepage/sysroot.h \
	tests/hugepage/test-cgroups.c tests/hugepage/test-mounts.c \
	tests/hugepage/test-pages.c tests/hugepage/test-size.c
tests_hugepage_test_hugepage_LDADD = $(TEST_LIBS)
tests_hugepage_test_hugepage_LDFLAGS = $(TEST_LINK)

tests_hugepage_test_fuzz_size_SOURCES = tests/hugepage/test-fuzz.c tests/fuzz/size.c
tests_hugepage_test_fuzz_size_LDADD = $(TEST_LIBS)
tests_hugepage_test_fuzz_size_LDFLAGS = $(TEST_LINK)

tests_hugepage_test_fuzz_mounts_SOURCES = tests/hugepage/test-fuzz.c tests/fuzz/mounts.c
tests_hugepage_test_fuzz_mounts_LDADD = $(INTERNAL_TEST_LIBS)
tests_hugepage_test_fuzz_mounts_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += tests/hugepage/test-live
GUEST_TESTS += tests/hugepage/test-live
tests_hugepage_test_live_SOURCES = tests/hugepage/test-live.c
tests_hugepage_test_live_LDADD = $(TEST_LIBS)
tests_hugepage_test_live_LDFLAGS = $(TEST_LINK)

EXTRA_DIST += tests/hugepage/hpinfo.sh tests/hugepage/test-hpinfo \
	tests/hugepage/test-hpinfo-limits
if HAVE_TOOLS
HOST_TESTS += tests/hugepage/test-hpinfo
GUEST_NEW_TESTS += tests/hugepage/test-hpinfo-limits
endif
