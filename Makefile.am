ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -include config.h -I$(top_srcdir)/include -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_HEADERS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
noinst_DATA =
dist_man_MANS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = .clang-format .clang-tidy LICENSE README.md debian dev docs libhugepin.sym \
	scripts

# Programs and scripts that print TAP, by where they run. See docs/contributing.md.
HOST_TESTS =
GUEST_TESTS =
GUEST_NEW_TESTS =
SANITIZED_TESTS =
PORTABLE_TESTS =
PACKAGE_TESTS =

include_HEADERS = include/hugepin.h
hugepinincludedir = $(includedir)/hugepin
hugepininclude_HEADERS = include/hugepin/base.h include/hugepin/backend.h \
	include/hugepin/hugepage.h include/hugepin/mpool.h include/hugepin/rcache.h
pkgconfig_DATA = hugepin.pc

# Tests that reach inside the library link this; everything else links libhugepin.la.
noinst_LTLIBRARIES = libhugepin-core.la
libhugepin_core_la_SOURCES =
libhugepin_core_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition \
	$(VERBS_CFLAGS) $(URING_CFLAGS) $(NUMA_CFLAGS)
libhugepin_core_la_LIBADD = $(VERBS_LIBS) $(URING_LIBS) $(NUMA_LIBS)

lib_LTLIBRARIES = libhugepin.la
libhugepin_la_SOURCES =
libhugepin_la_LIBADD = libhugepin-core.la
EXTRA_libhugepin_la_DEPENDENCIES = libhugepin.sym
# nodelete: threads, thread destructors and redirected calls point into the library.
libhugepin_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(top_srcdir)/libhugepin.sym

include common/Makefile.inc
include hugepage/Makefile.inc
include rcache/Makefile.inc
include rcache/backend/Makefile.inc
include mpool/Makefile.inc
include ompi/Makefile.inc
include examples/Makefile.inc
include man/Makefile.inc
if HAVE_TOOLS
include tools/stats/Makefile.inc
include tools/hpinfo/Makefile.inc
include tools/hpstress/Makefile.inc
include bench/Makefile.inc
include bench/ompi/Makefile.inc
endif

include tests/Makefile.inc
include tests/support/Makefile.inc
include tests/hugepage/Makefile.inc
include tests/backend/Makefile.inc
include tests/rcache/Makefile.inc
include tests/hazard/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/threads/Makefile.inc
include tests/mpool/Makefile.inc
include tests/examples/Makefile.inc
include tests/package/Makefile.inc
if HAVE_TOOLS
include tests/stats/Makefile.inc
include tests/mpi/Makefile.inc
include tests/ompi/Makefile.inc
endif
