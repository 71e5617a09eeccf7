/* Hugepage discovery. Include <hugepin.h>. */
#ifndef HUGEPIN_HUGEPAGE_H
#define HUGEPIN_HUGEPAGE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif


#ifdef __cplusplus
}
#endif

#endif
