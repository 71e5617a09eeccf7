noinst_LTLIBRARIES += tools/stats/libstats.la
tools_stats_libstats_la_SOURCES = tools/stats/baseline.c tools/stats/baseline.h \
	tools/stats/file.c tools/stats/file.h tools/stats/random.h \
	tools/stats/report.c tools/stats/report.h tools/stats/stats.c tools/stats/stats.h \
	tools/stats/text.c tools/stats/text.h
tools_stats_libstats_la_CFLAGS = $(AM_CFLAGS) $(JANSSON_CFLAGS)
tools_stats_libstats_la_LIBADD = $(JANSSON_LIBS)
