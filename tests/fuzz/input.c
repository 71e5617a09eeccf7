/* Turns the input's bytes into choices. */
#include "tests/fuzz/model.h"

static const uint8_t *next;
static size_t remaining;

void input_start(const uint8_t *data, size_t size)
{
	next = data;
	remaining = size;
}

bool input_remains(void)
{
	return remaining;
}

/* From 0 to @choices - 1, using no more bytes than that takes. */
size_t choose(size_t choices)
{
	size_t value = 0;

	for (size_t rest = choices - 1; rest && remaining; rest >>= 8, remaining--)
		value = value << 8 | *next++;
	return value % choices;
}

struct fault choose_fault(size_t most_skipped)
{
	struct fault fault = { .skip = (unsigned)choose(most_skipped + 1) };

	fault.count = 1U << choose(4) * choose(3);
	return fault;
}

/* Part of the space: often near the last choice, and often at a page's very edge. */
struct hp_range choose_bytes(void)
{
	static const size_t most_pages[] = { 1, 4, 32, 2048 };
	const size_t offsets[] = { 0, 1, model.page_size / 2, model.page_size - 1 };
	size_t shape = choose(256), first, last;
	uintptr_t head, tail;

	if (shape & 3)
		first = (model.recent_page + model.page_count + choose(9) - 4) %
			model.page_count;
	else
		first = choose(model.page_count);
	last = first + choose(MIN(most_pages[shape >> 2 & 3], model.page_count - first));
	model.recent_page = last;

	head = model.space.first + first * model.page_size + offsets[shape >> 4 & 3];
	tail = model.space.first + last * model.page_size + offsets[3 - (shape >> 6)];
	return (struct hp_range){ MIN(head, tail), MAX(head, tail) };
}
