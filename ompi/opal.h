/* Open MPI's internal headers, and all that differs between its versions 4 and 5. */
#pragma once

#include <opal_config.h>

#include <opal/constants.h>
#include <opal/mca/base/mca_base_pvar.h>
#include <opal/mca/mpool/base/base.h>
#include <opal/mca/rcache/base/base.h>
#include <opal/runtime/opal.h>
#include <opal/runtime/opal_params.h>
#include <opal/runtime/opal_progress.h>
#include <opal/util/output.h>
#include <opal/util/proc.h>

/* HP_RUNTIME_THREADS: the progress threads that MPI_Init() starts in each rank. */
#if OPAL_MAJOR_VERSION >= 5
#define HP_RUNTIME_THREADS 1
#define HP_MPOOL_INTERFACE MCA_MPOOL_BASE_VERSION_3_1_0
#define HP_RCACHE_FLAGS_DEVICE MCA_RCACHE_FLAGS_ACCELERATOR_MEM
#else
#define HP_RUNTIME_THREADS 2
#define HP_MPOOL_INTERFACE MCA_MPOOL_BASE_VERSION_3_0_0
#define HP_RCACHE_FLAGS_DEVICE MCA_RCACHE_FLAGS_CUDA_GPU_MEM
#endif
