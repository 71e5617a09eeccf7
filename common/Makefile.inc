libhugepin_core_la_SOURCES += common/common.h common/env.c common/log.c common/struct.c
