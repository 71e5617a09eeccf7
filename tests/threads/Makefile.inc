EXTRA_DIST += rcache/protocol.pml tests/threads/test-protocol.sh

check_PROGRAMS += tests/threads/test-threads
HOST_TESTS += tests/threads/test-threads tests/threads/test-protocol.sh
SANITIZED_TESTS += tests/threads/test-threads

tests_threads_test_threads_SOURCES = tests/threads/barrier.c tests/threads/disturb.c \
	tests/threads/lifetimes.c tests/threads/races.c tests/threads/stress.c \
	tests/threads/stress.h
tests_threads_test_threads_LDADD = $(INTERNAL_TEST_LIBS)
tests_threads_test_threads_LDFLAGS = $(TEST_LINK) -Wl,--wrap=hp_is_held
