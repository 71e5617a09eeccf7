/* The one parser of sizes, for mount options, /proc, variables and command lines. */
#include <errno.h>
#include <string.h>

#include <hugepin.h>

#include "common/common.h"

/* Spelled out, because <ctype.h> follows the program's locale. */
#define SPACES " \t\n\v\f\r"
#define DIGITS "0123456789"

static bool skip_one_of(const char **text, const char *letters)
{
	if (!**text || !strchr(letters, **text))
		return false;
	++*text;
	return true;
}

/* The bytes in the unit that @text holds, or 0 if it holds anything else. */
static uint64_t parse_unit(const char *text)
{
	static const char *const prefixes[] = { "kK", "mM", "gG", "tT", "pP", "eE" };
	uint64_t unit = 1;

	text += strspn(text, SPACES);
	for (size_t i = 0; i < HP_COUNT(prefixes) && unit == 1; i++) {
		if (skip_one_of(&text, prefixes[i])) {
			unit <<= 10 * (i + 1);
			skip_one_of(&text, "iI");
		}
	}
	skip_one_of(&text, "bB");
	return text[strspn(text, SPACES)] ? 0 : unit;
}

/* 0.@digits of @unit, rounded up. Long multiplication is exact at any length. */
static uint64_t scale_fraction(const char *digits, size_t count, uint64_t unit)
{
	uint64_t carry = 0;
	bool inexact = false;

	while (count--) {
		carry += (uint64_t)(digits[count] - '0') * unit;
		inexact |= carry % 10 != 0;
		carry /= 10;
	}
	return carry + inexact;
}

int hugepin_parse_size(const char *text, uint64_t *bytes)
{
	size_t whole_digits, fraction_digits = 0;
	const char *whole, *fraction;
	uint64_t unit, part, value = 0;
	bool overflow = false;

	if (!text || !bytes)
		return hp_fail(-EINVAL, "hugepin_parse_size: an argument is NULL");

	whole = text + strspn(text, SPACES);
	whole_digits = strspn(whole, DIGITS);
	fraction = whole + whole_digits;
	if (skip_one_of(&fraction, "."))
		fraction_digits = strspn(fraction, DIGITS);
	unit = parse_unit(fraction + fraction_digits);
	if (!unit || whole_digits + fraction_digits == 0)
		return hp_fail(-EINVAL,
			       "'%.64s' is not a size such as 4096, 2M or 1.5GiB", text);

	part = scale_fraction(fraction, fraction_digits, unit);
	if (part && unit == 1)
		return hp_fail(-EINVAL, "'%.64s' is not a whole number of bytes", text);

	for (size_t i = 0; i < whole_digits; i++) {
		overflow |= __builtin_mul_overflow(value, 10, &value);
		overflow |= __builtin_add_overflow(value, whole[i] - '0', &value);
	}
	overflow |= __builtin_mul_overflow(value, unit, &value);
	overflow |= __builtin_add_overflow(value, part, &value);
	if (overflow)
		return hp_fail(-ERANGE, "'%.64s' is too large: a size is under 16E",
			       text);
	*bytes = value;
	return 0;
}
