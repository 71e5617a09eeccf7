check_PROGRAMS += tests/backend/test-verbs
GUEST_TESTS += tests/backend/test-verbs
tests_backend_test_verbs_LDADD = $(LOOPBACK_LIBS) $(TEST_LIBS)
tests_backend_test_verbs_LDFLAGS = $(TEST_LINK)

if HAVE_URING
check_PROGRAMS += tests/backend/test-memlock tests/backend/test-uring
HOST_TESTS += tests/backend/test-uring
GUEST_TESTS += tests/backend/test-memlock tests/backend/test-uring
tests_backend_test_memlock_LDADD = $(LOOPBACK_LIBS) $(TEST_LIBS)
tests_backend_test_memlock_LDFLAGS = $(TEST_LINK)
tests_backend_test_uring_LDADD = $(TEST_LIBS) $(URING_LIBS)
tests_backend_test_uring_LDFLAGS = $(TEST_LINK)
endif
