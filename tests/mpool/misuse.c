/* Uses a block rightly, or makes the mistake that it is told to, for a checker. */
#include <stdlib.h>
#include <string.h>

#include <hugepin.h>

int main(int argc, char **argv)
{
	struct hugepin_mpool *pool;
	void *block = NULL, *neighbour;
	size_t size;

	if (argc != 3 || hugepin_mpool_create(NULL, &pool) < 0)
		return 2;
	size = strtoul(argv[2], NULL, 10);
	if (hugepin_mpool_alloc(pool, size, 0, &neighbour) < 0 ||
	    hugepin_mpool_alloc(pool, 1, 0, &block) < 0 ||
	    hugepin_mpool_realloc(pool, size, 0, &block) < 0 ||
	    hugepin_mpool_alloc(pool, size, 0, &neighbour) < 0)
		return 2;
	memset(block, 1, hugepin_mpool_usable_size(pool, block));

	if (strcmp(argv[1], "overrun") == 0)
		((volatile char *)block)[size] = 1;
	hugepin_mpool_free(pool, block);
	if (strcmp(argv[1], "use-after-free") == 0)
		((volatile char *)block)[size / 2] = 1;
	return hugepin_mpool_destroy(pool) < 0 ? 2 : 0;
}
