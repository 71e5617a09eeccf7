/* A quick, seeded run of the fuzz target that this is linked with, which asserts. */
#include <string.h>

#include "common/common.h"
#include "tests/support/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { RUNS = 4000, MOST_WORDS = 24, LONGEST_WORD = 32 };

/* The first words make sizes, and the rest make mount tables. */
enum { SIZE_WORDS = 12 };
static const char *const words[] = {
	"0",
	"1",
	"15",
	"9999999999",
	".",
	"5",
	"E",
	"k",
	"M",
	"iB",
	" ",
	"\r\n",
	"\nn /a hugetlbfs ",
	"pagesize=",
	"size=",
	"ro",
	",",
	"/a",
	"\\040",
	" nfs ",
	" cgroup2 ",
	"#",
};

static size_t make_input(uint64_t *state, uint8_t *input)
{
	bool is_size = harness_random(state) % 2;
	size_t count = harness_random(state) % (is_size ? 6 : MOST_WORDS), size = 0;

	while (count--) {
		size_t choice = harness_random(state) %
				(is_size ? SIZE_WORDS : 2 * HP_COUNT(words));

		if (choice < HP_COUNT(words))
			size = (size_t)((uint8_t *)stpcpy((char *)input + size,
							  words[choice]) -
					input);
		else
			input[size++] = (uint8_t)harness_random(state);
	}
	return size;
}

TEST(fuzz_target_holds_on_random_input)
{
	uint8_t input[MOST_WORDS * LONGEST_WORD];
	uint64_t state = harness_seed();

	for (int run = 0; run < RUNS; run++)
		ck_assert_int_eq(LLVMFuzzerTestOneInput(input, make_input(&state, input)),
				 0);
}
