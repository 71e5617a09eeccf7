/* What all backends share. */
#include <string.h>

#include <hugepin.h>

#include "common/common.h"

void hugepin_backend_release(struct hugepin_backend *backend)
{
	struct hugepin_backend known;

	if (hp_struct_import("hugepin_backend", backend, sizeof(size_t), &known,
			     sizeof(known)))
		return;
	if (!known.release)
		return;

	/* A second release then does nothing, and no new cache accepts the backend. */
	memset(&backend->context, 0, known.size - sizeof(known.size));
	known.release(known.context);
}
