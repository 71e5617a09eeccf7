/* Sizes as people and kernels write them. */
#include <errno.h>
#include <string.h>

#include "common/common.h"
#include "tests/hugepage/sysroot.h"

static void expect_error(const char *text, int expected)
{
	uint64_t bytes = 7;

	ck_assert_msg(hugepin_parse_size(text, &bytes) == expected, "'%s'", text);
	ck_assert_uint_eq(bytes, 7);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), text));
}

static uint64_t parse(const char *text)
{
	uint64_t bytes = 7;

	ck_assert_msg(hugepin_parse_size(text, &bytes) == 0, "%s", hugepin_last_error());
	return bytes;
}

TEST(every_spelling_of_a_size_is_the_same_size)
{
	static const char *const spellings[] = {
		"2M",	"2m",	  "2MB",   "2mb",     "2MiB",	  "2 MiB",
		"2Mi",	"2048kB", "2048K", "2097152", "2097152B", " \t2048 kB\r\n",
		"2.0M", "002M",
	};

	for (size_t i = 0; i < HP_COUNT(spellings); i++)
		ck_assert_uint_eq(parse(spellings[i]), 2 * MIB);
}

TEST(fractions_are_exact_and_round_up)
{
	ck_assert_uint_eq(parse("1.5G"), 1536 * MIB);
	ck_assert_uint_eq(parse(".25k"), 256);
	ck_assert_uint_eq(parse("0.1K"), 103);
	ck_assert_uint_eq(parse("1.00000000000000000000000000000001T"), 1024 * GIB + 1);
}

TEST(sizes_reach_64_bits_and_no_further)
{
	ck_assert_uint_eq(parse("0"), 0);
	ck_assert_uint_eq(parse("15E"), 15 * GIB * GIB);
	ck_assert_uint_eq(parse("18446744073709551615"), UINT64_MAX);
	expect_error("18446744073709551616", -ERANGE);
	expect_error("16E", -ERANGE);
	expect_error("17179869184G", -ERANGE);
	expect_error("15.9999999999999999999999E", -ERANGE);
}

TEST(junk_is_refused_and_quoted)
{
	static const char *const junk[] = { "",	    " ",    "M",   ".",	  "2X",
					    "-2M",  "2MM",  "2iB", "2 2", "1.5",
					    "1,5G", "0x10", "1e3", "2M B" };
	uint64_t bytes;

	for (size_t i = 0; i < HP_COUNT(junk); i++)
		expect_error(junk[i], -EINVAL);
	ck_assert_int_eq(hugepin_parse_size(NULL, &bytes), -EINVAL);
	ck_assert_int_eq(hugepin_parse_size("2M", NULL), -EINVAL);
}
