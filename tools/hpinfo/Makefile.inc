bin_PROGRAMS += tools/hpinfo/hpinfo
tools_hpinfo_hpinfo_SOURCES = tools/hpinfo/check.c tools/hpinfo/commands.c \
	tools/hpinfo/device.c tools/hpinfo/format.c tools/hpinfo/hpinfo.h \
	tools/hpinfo/limits.c tools/hpinfo/main.c tools/hpinfo/options.c \
	tools/hpinfo/options.h tools/hpinfo/probe.c tools/hpinfo/sections.c \
	tools/hpinfo/table.c tools/hpinfo/table.h
tools_hpinfo_hpinfo_CFLAGS = $(AM_CFLAGS) $(SMARTCOLS_CFLAGS) $(JANSSON_CFLAGS) \
	$(VERBS_CFLAGS)
tools_hpinfo_hpinfo_LDADD = libhugepin.la tools/stats/libstats.la $(SMARTCOLS_LIBS) \
	$(JANSSON_LIBS) $(VERBS_LIBS)

dist_man_MANS += tools/hpinfo/hpinfo.1
hpinfocompletiondir = $(datadir)/bash-completion/completions
dist_hpinfocompletion_DATA = tools/hpinfo/completion/hpinfo
