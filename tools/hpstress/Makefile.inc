if HAVE_MPI
# All of the program, so that tests can link it with a misbehaving MPI.
noinst_LTLIBRARIES += tools/hpstress/libhpstress.la
tools_hpstress_libhpstress_la_SOURCES = \
	tools/hpstress/buffer.c tools/hpstress/buffer.h \
	tools/hpstress/counters.c tools/hpstress/counters.h \
	tools/hpstress/energy.c tools/hpstress/energy.h \
	tools/hpstress/job.c tools/hpstress/job.h \
	tools/hpstress/launcher.c tools/hpstress/launcher.h \
	tools/hpstress/main.c \
	tools/hpstress/measure.c tools/hpstress/measure.h \
	tools/hpstress/node.c tools/hpstress/node.h \
	tools/hpstress/options.c tools/hpstress/options.h \
	tools/hpstress/patterns.c tools/hpstress/patterns.h \
	tools/hpstress/payload.c tools/hpstress/payload.h \
	tools/hpstress/profile.c tools/hpstress/profile.h \
	tools/hpstress/progress.c tools/hpstress/progress.h \
	tools/hpstress/results.c tools/hpstress/results.h \
	tools/hpstress/sampler.c tools/hpstress/sampler.h \
	tools/hpstress/schedule.c tools/hpstress/schedule.h \
	tools/hpstress/table.c tools/hpstress/table.h
tools_hpstress_libhpstress_la_CFLAGS = $(AM_CFLAGS) $(MPI_CFLAGS) $(JANSSON_CFLAGS)
tools_hpstress_libhpstress_la_LIBADD = tools/stats/libstats.la libhugepin.la -lm

bin_PROGRAMS += tools/hpstress/hpstress
tools_hpstress_hpstress_SOURCES =
# MPI is linked here, since a convenience library would drop its run path.
tools_hpstress_hpstress_LDADD = tools/hpstress/libhpstress.la $(MPI_LIBS)
dist_man_MANS += tools/hpstress/hpstress.1
endif
