/* Settings from the environment. */
#include <errno.h>
#include <stdlib.h>

#include <hugepin.h>

#include "common/common.h"

const char *hp_env(const char *name)
{
	const char *text = secure_getenv(name);

	return text && *text ? text : NULL;
}

int hp_env_size(const char *name, size_t *value)
{
	const char *text = hp_env(name);
	uint64_t parsed;
	int err;

	if (!text)
		return 0;
	err = hugepin_parse_size(text, &parsed);
	if (err)
		return hp_fail(err, "%s: %s", name, hugepin_last_error());
	if ((size_t)parsed != parsed)
		return hp_fail(-ERANGE, "%s is more than this process can address", name);
	*value = (size_t)parsed;
	return 0;
}
