EXTRA_DIST += ompi/hugepin.conf.in

# Open MPI tries to load every mca_* in .libs, so the object files need other names.
ompi_mca_mpool_hugepin_la_SHORTNAME = mpool
ompi_mca_rcache_hugepin_la_SHORTNAME = rcache

if HAVE_OMPI
componentdir = $(libdir)/openmpi
component_LTLIBRARIES = ompi/mca_mpool_hugepin.la ompi/mca_rcache_hugepin.la

OMPI_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
# nodelete: Open MPI frees, and a cache unpins, after a component was closed.
COMPONENT_LINK = -module -avoid-version -shared -Wl,-z,nodelete

ompi_mca_mpool_hugepin_la_SOURCES = ompi/component.h ompi/opal.h ompi/mpool.h \
	ompi/mpool-component.c ompi/mpool-module.c
ompi_mca_mpool_hugepin_la_CPPFLAGS = $(OMPI_CPPFLAGS)
ompi_mca_mpool_hugepin_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
ompi_mca_mpool_hugepin_la_LDFLAGS = $(COMPONENT_LINK)
ompi_mca_mpool_hugepin_la_LIBADD = libhugepin.la $(OMPI_COMPONENT_LIBS)

ompi_mca_rcache_hugepin_la_SOURCES = ompi/component.h ompi/opal.h ompi/rcache.h \
	ompi/rcache-component.c ompi/rcache-counters.c ompi/rcache-module.c \
	ompi/transport.c ompi/transport.h
ompi_mca_rcache_hugepin_la_CPPFLAGS = $(OMPI_CPPFLAGS)
ompi_mca_rcache_hugepin_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-plt
ompi_mca_rcache_hugepin_la_LDFLAGS = $(COMPONENT_LINK)
ompi_mca_rcache_hugepin_la_LIBADD = libhugepin.la $(OMPI_COMPONENT_LIBS)

# A component is relinked against the installed library, so that goes first.
install_components = install-componentLTLIBRARIES
$(install_components): install-libLTLIBRARIES

# The --tune file: one to install, and one for the components in the build tree.
tunedir = $(datadir)/hugepin
tune_DATA = ompi/hugepin.conf
nodist_noinst_DATA = ompi/uninstalled.conf
CLEANFILES += ompi/hugepin.conf ompi/uninstalled.conf

ompi/hugepin.conf: tuned_components = $(componentdir)
ompi/uninstalled.conf: tuned_components = $(abs_builddir)/ompi/.libs
ompi/hugepin.conf ompi/uninstalled.conf: ompi/hugepin.conf.in Makefile
	$(AM_V_GEN)$(MKDIR_P) ompi && sed 's|@componentdir[@]|$(tuned_components)|' $< >$@
endif
