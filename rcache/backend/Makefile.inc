libhugepin_core_la_SOURCES += rcache/backend/backend.c rcache/backend/verbs.c
if HAVE_URING
libhugepin_core_la_SOURCES += rcache/backend/uring.c
else
libhugepin_core_la_SOURCES += rcache/backend/no-uring.c
endif
