libhugepin_core_la_SOURCES += common/barrier.c common/barrier.h common/common.h \
	common/env.c common/log.c common/process.c common/process.h common/range.h \
	common/size.c common/struct.c common/thread.c common/thread.h
