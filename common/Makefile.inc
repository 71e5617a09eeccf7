libhugepin_core_la_SOURCES += common/common.h common/env.c common/log.c common/struct.c
libhugepin_core_la_SOURCES += common/thread.c common/thread.h
libhugepin_core_la_SOURCES += common/size.c
libhugepin_core_la_SOURCES += common/process.c common/process.h common/range.h
libhugepin_core_la_SOURCES += common/barrier.c common/barrier.h
