/* A cache's settings: the caller's attributes, as amended by the environment. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "rcache/cache.h"

static const char *const watch_names[] = {
	[HUGEPIN_WATCH_DEFAULT] = "default",
	[HUGEPIN_WATCH_HOOKS] = "hooks",
	[HUGEPIN_WATCH_CALLER] = "caller",
	[HUGEPIN_WATCH_NONE] = "none",
};

static int read_backend(const struct hugepin_backend *given,
			struct hugepin_backend *backend)
{
	int err = hp_struct_import("hugepin_backend", given,
				   HP_OFFSET_AFTER(struct hugepin_backend, unpin),
				   backend, sizeof(*backend));

	if (err || !given)
		return err;
	if (!backend->pin || !backend->unpin)
		return hp_fail(-EINVAL, "the backend's %s is NULL",
			       backend->pin ? "unpin" : "pin");
	if (backend->flags & ~(unsigned long)HUGEPIN_BACKEND_FORK_SAFE)
		return hp_fail(-EINVAL, "the backend's flags %#lx have unknown bits",
			       backend->flags);
	return 0;
}

/* The tighter of the program's limit and the operator's holds. */
static int tighten(const char *variable, size_t *limit)
{
	size_t value = 0;
	int err = hp_env_size(variable, &value);

	if (value && (!*limit || value < *limit))
		*limit = value;
	return err;
}

static bool is_word(const char *text, const char *word)
{
	static const char space[] = " \t\r\n";
	size_t length = strlen(word);

	text += strspn(text, space);
	return strncasecmp(text, word, length) == 0 &&
	       !text[length + strspn(text + length, space)];
}

static int override_watch(enum hugepin_watch *watch)
{
	const char *text = hp_env("HUGEPIN_WATCH");
	size_t mode = 0;

	if (!text)
		return 0;
	while (mode < HP_COUNT(watch_names) && !is_word(text, watch_names[mode]))
		mode++;
	if (mode == HP_COUNT(watch_names))
		return hp_fail(-EINVAL, "HUGEPIN_WATCH must be default, hooks or none");
	/* A program that wants nothing cached may depend on that. */
	if (*watch == HUGEPIN_WATCH_NONE)
		return 0;
	if (mode == HUGEPIN_WATCH_CALLER && *watch != HUGEPIN_WATCH_CALLER)
		return hp_fail(
			-EINVAL,
			"HUGEPIN_WATCH=caller is unsafe: this program does not invalidate");
	*watch = (enum hugepin_watch)mode;
	return 0;
}

__attribute__((constructor)) static void prepare_watch(void)
{
	const char *text = hp_env("HUGEPIN_WATCH");

	if (!text || !is_word(text, watch_names[HUGEPIN_WATCH_NONE]))
		hp_watch_prepare();
}

int hp_settings_read(const struct hugepin_rcache_attr *given,
		     struct hugepin_rcache_attr *attr, struct hugepin_backend *backend)
{
	int err =
		hp_struct_import("hugepin_rcache_attr", given,
				 HP_OFFSET_AFTER(struct hugepin_rcache_attr, max_regions),
				 attr, sizeof(*attr));

	if (!err && (unsigned)attr->watch >= HP_COUNT(watch_names))
		err = hp_fail(-EINVAL, "watch mode %d is unknown", (int)attr->watch);
	if (!err)
		err = read_backend(attr->backend, backend);
	if (!err)
		err = tighten("HUGEPIN_MAX_BYTES", &attr->max_bytes);
	if (!err)
		err = tighten("HUGEPIN_MAX_REGIONS", &attr->max_regions);
	if (!err)
		err = override_watch(&attr->watch);
	return err ? err : hp_stats_check_destination();
}
