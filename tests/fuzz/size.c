/* Fuzzes hugepin_parse_size() against a regular expression and decimal arithmetic. */
#undef NDEBUG
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <regex.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <hugepin.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { WHOLE = 1, FRACTION = 3, PREFIX = 5, GROUPS };

static bool match(const char *text, regmatch_t *groups)
{
	static const char pattern[] =
		"^[[:space:]]*([0-9]*)(\\.([0-9]*))?[[:space:]]*(([kmgtpe])i?)?b?[[:space:]]*$";
	static bool compiled;
	static regex_t grammar;

	if (!compiled) {
		int err = regcomp(&grammar, pattern, REG_EXTENDED | REG_ICASE);

		assert(!err);
		compiled = true;
	}
	return regexec(&grammar, text, GROUPS, groups, 0) == 0;
}

/* Doubles a decimal fraction in place, and returns the bit that leaves it. */
static unsigned double_fraction(char *digits, size_t count)
{
	unsigned carry = 0;

	while (count--) {
		carry += 2 * (unsigned)(digits[count] - '0');
		digits[count] = (char)('0' + carry % 10);
		carry /= 10;
	}
	return carry;
}

/* What the parser must answer, worked out one bit at a time. It overwrites @text. */
static int expect(char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgtpe";
	size_t whole_digits, fraction_digits;
	regmatch_t groups[GROUPS];
	bool overflow = false;
	char *fraction = text;
	long bits = 0;

	if (!match(text, groups))
		return -EINVAL;
	whole_digits = (size_t)(groups[WHOLE].rm_eo - groups[WHOLE].rm_so);
	fraction_digits = (size_t)(groups[FRACTION].rm_eo - groups[FRACTION].rm_so);
	if (!whole_digits && !fraction_digits)
		return -EINVAL;
	if (fraction_digits)
		fraction += groups[FRACTION].rm_so;
	if (groups[PREFIX].rm_so >= 0) {
		int letter = tolower((unsigned char)text[groups[PREFIX].rm_so]);

		bits = 10 * (strchr(prefixes, letter) - prefixes + 1);
	}
	if (!bits && strspn(fraction, "0") < fraction_digits)
		return -EINVAL;

	errno = 0;
	*bytes = whole_digits ? strtoull(text, NULL, 10) : 0;
	overflow = errno == ERANGE;
	while (bits--) {
		overflow |= *bytes >> 63;
		*bytes = 2 * *bytes + double_fraction(fraction, fraction_digits);
	}
	if (strspn(fraction, "0") < fraction_digits)
		overflow |= ++*bytes == 0;
	return overflow ? -ERANGE : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint64_t untouched = 0x5a5a5a5a;
	char *text = strndup((const char *)data, size);
	uint64_t bytes = untouched, expected = 0;
	int err, expected_err;

	assert(text);
	err = hugepin_parse_size(text, &bytes);
	expected_err = expect(text, &expected);
	assert(err == expected_err);
	assert(bytes == (err ? untouched : expected));
	assert(!err || *hugepin_last_error());
	free(text);
	return 0;
}
