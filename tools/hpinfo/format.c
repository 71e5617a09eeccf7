/* Turns sizes and foreign text into output for people, shells and JSON. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tools/hpinfo/hpinfo.h"
#include "tools/stats/report.h"
#include "tools/stats/text.h"

static bool complained;

struct size_text human(uint64_t bytes)
{
	static const char units[] = "BKMGTPE";
	struct size_text size;
	unsigned exact = 0, rough = 0;

	while (bytes >> 10 * rough >= 1024)
		rough++;
	while (exact < rough && (bytes >> 10 * exact) % 1024 == 0)
		exact++;
	if (bytes >> 10 * exact < 10000) {
		snprintf(size.text, sizeof(size.text), "%" PRIu64 "%c",
			 bytes >> 10 * exact, units[exact]);
	} else {
		unsigned tenths = (unsigned)(bytes >> 10 * (rough - 1)) * 10 / 1024;

		snprintf(size.text, sizeof(size.text), "%u.%u%c", tenths / 10,
			 tenths % 10, units[rough]);
	}
	return size;
}

void *need_memory(void *allocated)
{
	if (!allocated)
		errx(EXIT_TROUBLE, "out of memory");
	return allocated;
}

static __attribute__((format(printf, 1, 0))) char *format_list(const char *template,
							       va_list arguments)
{
	char *text;

	return need_memory(vasprintf(&text, template, arguments) < 0 ? NULL : text);
}

char *format(const char *template, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, template);
	text = format_list(template, arguments);
	va_end(arguments);
	return text;
}

char *shell_word(const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789/._-@:";
	char *quoted, *end;

	if (*word && !word[strspn(word, plain)])
		return need_memory(strdup(word));

	quoted = need_memory(calloc(strlen(word) + 1, sizeof("\\000")));
	end = stpcpy(quoted, "$'");
	for (; *word; word++) {
		unsigned char byte = (unsigned char)*word;

		if (byte < ' ' || byte > '~' || byte == '\'' || byte == '\\')
			end += sprintf(end, "\\%03o", byte);
		else
			*end++ = *word;
	}
	*end = '\'';
	return quoted;
}

json_t *json_text(const char *text)
{
	json_t *exact = json_string(text);

	return exact ? exact : need_memory(report_text(text));
}

json_t *json_count(uint64_t count)
{
	if (count == HUGEPIN_UNLIMITED)
		return json_null();
	return need_memory(count > INT64_MAX ? json_real((double)count) :
					       json_integer((json_int_t)count));
}

void print_json(json_t *document)
{
	/* In ASCII, so that no C1 control reaches a terminal. */
	json_dumpf(document, stdout,
		   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(document);
}

void complain(const char *template, ...)
{
	char *message, *printable;
	va_list arguments;

	va_start(arguments, template);
	message = format_list(template, arguments);
	va_end(arguments);
	printable = need_memory(text_printable(message));
	warnx("%s", printable);
	free(printable);
	free(message);
	complained = true;
}

bool has_complained(void)
{
	return complained;
}

int exit_status(int status)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		complain("cannot write the output: %s", strerror(errno));
	return complained ? EXIT_TROUBLE : status;
}
