check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = tests/support/deny.h tests/support/fake-backend.c \
	tests/support/fake-backend.h tests/support/harness.c tests/support/harness.h
tests_support_libsupport_la_LIBADD = $(CHECK_LIBS)

# What a Check program links, through the public header or with the internals.
TEST_LIBS = tests/support/libsupport.la libhugepin.la
INTERNAL_TEST_LIBS = tests/support/libsupport.la libhugepin-core.la
# No libtool wrapper script: a test binary runs as it is, in the guest too.
TEST_LINK = -no-install
# A shared object for a test to load. Libtool links one only if it has an -rpath.
TEST_MODULE = -module -shared -avoid-version -rpath /nowhere
# For a test that includes "examples/rc/loopback.h".
LOOPBACK_LIBS = examples/rc/librc.la
