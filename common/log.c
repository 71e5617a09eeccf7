/* The thread's last error and the process's logger. */
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include <hugepin.h>

#include "common/common.h"

enum { MESSAGE_SIZE = 256 };

static _Thread_local char last_error[MESSAGE_SIZE];
static const struct hugepin_logger *_Atomic current_logger;

const char *hugepin_version(void)
{
	return PACKAGE_VERSION;
}

const char *hugepin_last_error(void)
{
	return last_error;
}

void hugepin_set_logger(const struct hugepin_logger *logger)
{
	current_logger = logger && logger->log ? logger : NULL;
}

void hp_set_error(const char *format, ...)
{
	const struct hugepin_logger *logger = current_logger;
	char message[MESSAGE_SIZE];
	va_list arguments;

	/* By way of a copy, so that an argument may be the last error itself. */
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	snprintf(last_error, sizeof(last_error), "%s", message);
	if (logger)
		logger->log(logger->context, HUGEPIN_LOG_ERROR, message);
}

void hp_notice(const char *format, ...)
{
	const struct hugepin_logger *logger = current_logger;
	char message[MESSAGE_SIZE];
	va_list arguments;

	if (!logger)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	logger->log(logger->context, HUGEPIN_LOG_NOTICE, message);
}
