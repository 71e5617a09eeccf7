EXTRA_DIST += tests/fuzz/run tests/fuzz/.clang-format

fuzz_model = tests/fuzz/alltoall.c tests/fuzz/backend.c tests/fuzz/cache.c \
	tests/fuzz/checks.c tests/fuzz/faults.c tests/fuzz/gets.c tests/fuzz/input.c \
	tests/fuzz/memory.c tests/fuzz/model.h tests/fuzz/pool.c tests/fuzz/steps.c
fuzz_seeded = $(fuzz_model) tests/fuzz/seeded.c tests/fuzz/seeded.h
# See faults.c and old-bug.c.
fuzz_faults = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray \
	-Wl,--wrap=aligned_alloc,--wrap=strdup,--wrap=strndup \
	-Wl,--wrap=mmap,--wrap=mmap64,--wrap=mprotect
fuzz_old_bug = -Wl,--wrap=hp_retire

check_PROGRAMS += tests/fuzz/test-cache tests/fuzz/test-old-bug
HOST_TESTS += tests/fuzz/test-cache tests/fuzz/test-old-bug
SANITIZED_TESTS += tests/fuzz/test-cache
PORTABLE_TESTS += tests/fuzz/test-cache tests/fuzz/test-old-bug

tests_fuzz_test_cache_SOURCES = $(fuzz_seeded) tests/fuzz/test-cache.c
tests_fuzz_test_cache_LDADD = $(INTERNAL_TEST_LIBS)
tests_fuzz_test_cache_LDFLAGS = $(TEST_LINK) $(fuzz_faults)

tests_fuzz_test_old_bug_SOURCES = $(fuzz_seeded) tests/fuzz/old-bug.c \
	tests/fuzz/test-old-bug.c
tests_fuzz_test_old_bug_LDADD = $(INTERNAL_TEST_LIBS)
tests_fuzz_test_old_bug_LDFLAGS = $(TEST_LINK) $(fuzz_faults) $(fuzz_old_bug)

# The same targets under libFuzzer. tests/fuzz/run builds them, with clang.
EXTRA_PROGRAMS += tests/fuzz/fuzz-cache tests/fuzz/fuzz-old-bug tests/fuzz/fuzz-size \
	tests/fuzz/fuzz-mounts
fuzz_link = $(TEST_LINK) -fsanitize=fuzzer

tests_fuzz_fuzz_cache_SOURCES = $(fuzz_model)
tests_fuzz_fuzz_cache_LDADD = libhugepin-core.la
tests_fuzz_fuzz_cache_LDFLAGS = $(fuzz_link) $(fuzz_faults)

tests_fuzz_fuzz_old_bug_SOURCES = $(fuzz_model) tests/fuzz/old-bug.c
tests_fuzz_fuzz_old_bug_LDADD = libhugepin-core.la
tests_fuzz_fuzz_old_bug_LDFLAGS = $(fuzz_link) $(fuzz_faults) $(fuzz_old_bug)

tests_fuzz_fuzz_size_SOURCES = tests/fuzz/size.c
tests_fuzz_fuzz_size_LDADD = libhugepin-core.la
tests_fuzz_fuzz_size_LDFLAGS = $(fuzz_link)

tests_fuzz_fuzz_mounts_SOURCES = tests/fuzz/mounts.c
tests_fuzz_fuzz_mounts_LDADD = libhugepin-core.la
tests_fuzz_fuzz_mounts_LDFLAGS = $(fuzz_link)
