libhugepin_core_la_SOURCES += hugepage/cgroup.c hugepage/counters.c hugepage/cover.c \
	hugepage/file.c hugepage/mount.c hugepage/pages.c hugepage/process.c \
	hugepage/system.c hugepage/system.h hugepage/table.c
