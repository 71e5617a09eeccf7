# The witness pins with io_uring wherever there is no RDMA device.
if HAVE_URING
check_LTLIBRARIES += tests/hazard/libwitness.la
tests_hazard_libwitness_la_SOURCES = tests/hazard/system.c tests/hazard/system.h \
	tests/hazard/witness.c tests/hazard/witness.h
tests_hazard_libwitness_la_CPPFLAGS = $(AM_CPPFLAGS) -DUCX_LIBDIR='"$(UCX_LIBDIR)"'
tests_hazard_libwitness_la_LIBADD = $(LOOPBACK_LIBS) $(VERBS_LIBS) $(URING_LIBS)

check_LTLIBRARIES += tests/hazard/plugin-lazy.la tests/hazard/plugin-now.la
tests_hazard_plugin_lazy_la_SOURCES = tests/hazard/plugin.c tests/hazard/plugin.h
tests_hazard_plugin_lazy_la_LDFLAGS = $(TEST_MODULE) -Wl,-z,lazy \
	-Wl,--enable-new-dtags '-Wl,-rpath,$$ORIGIN'
tests_hazard_plugin_now_la_SOURCES = $(tests_hazard_plugin_lazy_la_SOURCES)
tests_hazard_plugin_now_la_CFLAGS = $(AM_CFLAGS) -fno-plt
tests_hazard_plugin_now_la_LDFLAGS = $(TEST_MODULE) -Wl,-z,relro,-z,now

if HAVE_UCX
check_LTLIBRARIES += tests/hazard/ucx-subject.la
tests_hazard_ucx_subject_la_SOURCES = tests/hazard/ucx-subject.c
tests_hazard_ucx_subject_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCX_CFLAGS)
tests_hazard_ucx_subject_la_LDFLAGS = $(TEST_MODULE) $(UCX_LIBS)
tests_hazard_ucx_subject_la_LIBADD = bench/libucx-cache.la
endif

check_PROGRAMS += tests/hazard/hazard
tests_hazard_hazard_SOURCES = tests/hazard/hazard.c tests/hazard/hazard.h \
	tests/hazard/runner.c tests/hazard/trial.c tests/hazard/ways-discard.c tests/hazard/ways-heap.c \
	tests/hazard/ways-race.c tests/hazard/ways-shared.c tests/hazard/ways-silent.c \
	tests/hazard/ways-unmap.c
tests_hazard_hazard_LDADD = tests/hazard/libwitness.la libhugepin.la $(NUMA_LIBS)
tests_hazard_hazard_LDFLAGS = $(TEST_LINK)

check_PROGRAMS += tests/hazard/test-watch
tests_hazard_test_watch_SOURCES = tests/hazard/observe.c tests/hazard/observe.h \
	tests/hazard/uffd.c tests/hazard/uffd.h tests/hazard/test-alone.c \
	tests/hazard/test-fork.c \
	tests/hazard/test-kernel.c tests/hazard/test-mappings.c \
	tests/hazard/test-monitor.c tests/hazard/test-neighbours.c \
	tests/hazard/test-stale.c tests/hazard/test-unwatch.c
tests_hazard_test_watch_LDADD = tests/hazard/libwitness.la $(TEST_LIBS)
tests_hazard_test_watch_LDFLAGS = $(TEST_LINK)

HOST_TESTS += tests/hazard/hazard tests/hazard/test-watch
GUEST_TESTS += tests/hazard/hazard tests/hazard/test-watch
endif
