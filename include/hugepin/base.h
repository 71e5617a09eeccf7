/* What every part shares: errors, logging and sizes. Include <hugepin.h>. */
#ifndef HUGEPIN_BASE_H
#define HUGEPIN_BASE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Calls return 0 or -errno, set their outputs only on success, are thread-safe, and never
 * print or exit. A struct that begins with `size` must have it set to its sizeof. A
 * zeroed field is the safe default. A struct from a newer header is accepted if the
 * fields that this library does not know are zero, and is -E2BIG otherwise.
 */

/**
 * hugepin_version:
 *
 * Returns: the library's version, such as "0.1.0".
 * Since: 0.1
 */
const char *hugepin_version(void);

/**
 * hugepin_last_error:
 *
 * Says why the calling thread's latest failed call failed, naming the argument, variable
 * or limit at fault.
 *
 * Returns: a sentence that is valid until this thread's next call, or "".
 * Since: 0.1
 */
const char *hugepin_last_error(void);

enum hugepin_log_level {
	HUGEPIN_LOG_ERROR, /* a call failed */
	HUGEPIN_LOG_NOTICE, /* memory was not cached, or a pool fell back */
};

struct hugepin_logger {
	void (*log)(void *context, enum hugepin_log_level level, const char *message);
	void *context;
};

/**
 * hugepin_set_logger:
 * @logger: where the process's messages go, or NULL for nowhere; not copied
 *
 * The callback runs on any thread, and must not call the library.
 *
 * Since: 0.1
 */
void hugepin_set_logger(const struct hugepin_logger *logger);

/**
 * hugepin_parse_size:
 * @text: a size such as "2M", "2m", "2MB", "2 MiB", "2048kB", "1.5G" or "2097152"
 * @bytes: receives the number of bytes
 *
 * Every unit is a power of 1024, and a fraction of one is rounded up to a byte. White
 * space around the size is ignored.
 *
 * Returns: 0, -EINVAL if @text is not a size, or -ERANGE.
 * Since: 0.1
 */
int hugepin_parse_size(const char *text, uint64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
