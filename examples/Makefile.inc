noinst_LTLIBRARIES += examples/rc/librc.la
examples_rc_librc_la_SOURCES = examples/rc/loopback.c examples/rc/loopback.h \
	examples/rc/rc.c examples/rc/rc.h
examples_rc_librc_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
examples_rc_librc_la_LIBADD = $(VERBS_LIBS)
