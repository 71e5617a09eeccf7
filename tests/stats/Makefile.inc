check_PROGRAMS += tests/stats/test-stats
HOST_TESTS += tests/stats/test-stats
SANITIZED_TESTS += tests/stats/test-stats
tests_stats_test_stats_SOURCES = tests/stats/test-report.c tests/stats/test-stats.c
tests_stats_test_stats_LDADD = tools/stats/libstats.la $(TEST_LIBS)
tests_stats_test_stats_LDFLAGS = $(TEST_LINK)
