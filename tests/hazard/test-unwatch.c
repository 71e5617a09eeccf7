/* munmap() through libc, which spares the monitor where the kernel can find a mapping. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/hazard/observe.h"
#include "tests/hazard/uffd.h"

static struct fake_backend fake;
static struct hugepin_rcache *cache;

static bool has_procmap_query(void)
{
	return ioctl(open("/proc/self/maps", O_RDONLY), MAPPING_QUERY, NULL) < 0 &&
	       errno == EFAULT;
}

/* It goes back to sleep once for each. */
static size_t monitor_wakes(void)
{
	size_t wakes = SIZE_MAX;
	glob_t tasks;

	require(glob("/proc/self/task/*", 0, NULL, &tasks) == 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		char path[64], line[64];
		FILE *file;

		snprintf(path, sizeof(path), "%s/comm", tasks.gl_pathv[i]);
		if (!count_lines(path, "hugepin-watch"))
			continue;
		snprintf(path, sizeof(path), "%s/status", tasks.gl_pathv[i]);
		AWAIT(count_lines(path, "S (sleeping)"));
		require((file = fopen(path, "re")) != NULL);
		while (fgets(line, sizeof(line), file)) {
			if (strstr(line, "voluntary_ctxt_switches:") == line)
				wakes = strtoul(strchr(line, ':') + 1, NULL, 10);
		}
		fclose(file);
	}
	globfree(&tasks);
	require(wakes != SIZE_MAX);
	return wakes;
}

TEST(munmap_does_not_wake_the_monitor_and_the_rest_stays_watched)
{
	char *memory = map_private(5 * page);
	size_t wakes;

	cache = default_cache(&fake);
	for (size_t i = 0; i < 5; i += 2)
		make_cached(cache, memory + i * page, page);
	wakes = monitor_wakes();
	errno = EDOM;
	require(munmap(memory + 2 * page, 1) == 0 && errno == EDOM);
	ck_assert_int_eq(monitor_wakes() == wakes, has_procmap_query());
	AWAIT(fake.live_pins == 2);

	for (size_t i = 0; i < 5; i += 4) {
		ck_assert(is_hit(cache, memory + i * page, page));
		replace_pages(memory + i * page, page);
		ck_assert(!is_hit(cache, memory + i * page, page));
	}
}

TEST(a_munmap_that_fails_leaves_the_range_watched)
{
	char *memory = map_private(2 * page);

	cache = default_cache(&fake);
	make_cached(cache, memory, 2 * page);
	require(munmap(memory + 1, page) < 0 && munmap(memory, 0) < 0 &&
		munmap(memory, -page) < 0 && errno == EINVAL);
	ck_assert(is_hit(cache, memory, 2 * page));
	replace_pages(memory, page);
	ck_assert(!is_hit(cache, memory, 2 * page));
}

static void *unmap_page(void *memory)
{
	require(munmap(memory, page) == 0);
	return NULL;
}

TEST(another_userfaultfd_hears_of_a_munmap_where_ours_once_watched)
{
	char *memory = map_private(page);
	int uffd = uffd_open();
	pthread_t thread;

	cache = default_cache(&fake);
	make_cached(cache, memory, page);
	replace_pages(memory, page);
	ck_assert_int_eq(uffd_register(uffd, memory, page, UFFDIO_REGISTER_MODE_WP), 0);
	thread = start_thread(unmap_page, memory);
	ck_assert_int_eq(uffd_read(uffd), UFFD_EVENT_UNMAP);
	join_thread(thread);
}

/* Unregistering the file's mapping would crash Linux 6.12. */
TEST(a_file_can_be_unmapped_where_ours_once_watched)
{
	char *memory = map_private(page);
	int program = open("/proc/self/exe", O_RDONLY);

	cache = default_cache(&fake);
	make_cached(cache, memory, page);
	ck_assert_ptr_eq(
		mmap(memory, page, PROT_READ, MAP_PRIVATE | MAP_FIXED, program, 0),
		memory);
	ck_assert_int_eq(munmap(memory, page), 0);
	map_private_at(memory, page);
	ck_assert(!is_hit(cache, memory, page));
}
