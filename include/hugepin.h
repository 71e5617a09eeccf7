/* libhugepin: hugepage discovery, a hugepage pool and a registration cache for RDMA. */
#ifndef HUGEPIN_H
#define HUGEPIN_H

#include "hugepin/backend.h"
#include "hugepin/base.h"
#include "hugepin/hugepage.h"
#include "hugepin/mpool.h"
#include "hugepin/rcache.h"

#endif
