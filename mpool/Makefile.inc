libhugepin_core_la_SOURCES += mpool/acquire.c mpool/alloc.c mpool/audit.c mpool/blame.c \
	mpool/chunks.c mpool/heap.c mpool/lock.h mpool/map.c mpool/numa.c mpool/pages.h \
	mpool/pinners.c mpool/poison.c mpool/pool.c mpool/pool.h mpool/resize.c \
	mpool/slab.c mpool/sources.c mpool/stats.c mpool/threads.c
