/*
 * What the watch relies on, asked of the kernel alone. A call that sends an event waits
 * until it is read, so one that returns while nobody reads has sent none.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/shm.h>

#include "tests/hazard/observe.h"
#include "tests/hazard/uffd.h"

#define SIZE (4 * page)

enum { NOBODY = 65534, FOREVER = -1 };

static int uffd;
static atomic_bool returned;

static char *watch(char *memory, size_t length)
{
	uffd = uffd_open();
	ck_assert_int_eq(uffd_register(uffd, memory, length, UFFDIO_REGISTER_MODE_WP), 0);
	return memory;
}

static char *watched_memory(void)
{
	return watch(map_private(SIZE), SIZE);
}

static void *unmap(void *memory)
{
	require(munmap(memory, SIZE) == 0);
	returned = true;
	return NULL;
}

static void *discard(void *memory)
{
	require(madvise(memory, SIZE, MADV_DONTNEED) == 0);
	return NULL;
}

/* Returns once the call is waiting for its event to be read. */
static pthread_t start_call(void *(*call)(void *), char *memory)
{
	pthread_t thread = start_thread(call, memory);

	ck_assert(uffd_has_event(uffd, FOREVER));
	return thread;
}

static void finish_call(pthread_t thread, int event)
{
	ck_assert_int_eq(uffd_read(uffd), event);
	join_thread(thread);
}

static void assert_watched(char *memory)
{
	finish_call(start_call(unmap, memory), UFFD_EVENT_UNMAP);
}

static ssize_t kernel_writes_to(char *memory)
{
	return read(open("/dev/zero", O_RDONLY), memory, 1);
}

TEST(write_protect_mode_needs_no_privilege_and_raises_no_fault)
{
	volatile char *memory;

	if (getuid() == 0)
		ck_assert_int_eq(setuid(NOBODY), 0);
	memory = watched_memory();
	ck_assert_int_eq(memory[0], 0);
	memory[0] = memory[page] = 1;
	ck_assert_int_eq(kernel_writes_to((char *)memory + 2 * page), 1);
	ck_assert(!uffd_has_event(uffd, 0));
	assert_watched((char *)memory);
}

TEST(missing_mode_breaks_the_kernels_own_writes)
{
	char *memory = map_private(SIZE);

	ck_assert_int_eq(
		uffd_register(uffd_open(), memory, SIZE, UFFDIO_REGISTER_MODE_MISSING),
		0);
	ck_assert(kernel_writes_to(memory) == -1 && errno == EFAULT);
}

TEST(watching_part_of_a_mapping_splits_it_and_breaks_mremap)
{
	char *memory = map_private(SIZE);
	size_t mappings = count_mappings();

	watch(memory + page, page);
	ck_assert_uint_eq(count_mappings(), mappings + 2);
	ck_assert(mremap(memory, SIZE, 2 * SIZE, 0) == MAP_FAILED && errno == EFAULT);
}

TEST(a_watched_mapping_grows_by_mremap_and_the_growth_is_watched)
{
	char *memory = watched_memory();
	size_t mappings = count_mappings();

	ck_assert_ptr_eq(mremap(memory, SIZE, 2 * SIZE, 0), memory);
	ck_assert_uint_eq(count_mappings(), mappings);
	assert_watched(memory + SIZE);
}

TEST(what_a_watched_heap_grows_by_is_another_mapping_and_unwatched)
{
	size_t mappings;
	char *end;

	make_room_in_heap();
	end = align_up(sbrk(0)) + SIZE;
	require(brk(end) == 0);
	watch(end - SIZE, SIZE);
	mappings = count_mappings();
	require(brk(end + SIZE) == 0);
	require(count_mappings() == mappings + 1);
	require(brk(end) == 0);
	ck_assert(!uffd_has_event(uffd, 0));
}

static void remove_pages(char *memory)
{
	require(madvise(memory, SIZE, MADV_REMOVE) == 0);
}

/* Replaces the pages by @change, which must send no event. */
static void assert_silent(char *memory, void (*change)(char *))
{
	uint64_t mark = mark_pages(memory, SIZE);

	change(memory);
	ck_assert(!pages_have_mark(memory, SIZE, mark));
	ck_assert(!uffd_has_event(uffd, 0));
	ck_assert_int_eq(uffd_fence(uffd), -EINVAL);
}

static int file;

static void remove_in_child(char *memory)
{
	in_child(remove_pages, memory);
}

static void truncate_file(char *memory)
{
	(void)memory;
	require(ftruncate(file, 0) == 0 && ftruncate(file, (off_t)SIZE) == 0);
}

TEST(shared_and_file_pages_go_with_no_event)
{
	file = new_file(SIZE, 0);
	assert_silent(watch(map_at(quiet_address(), SIZE, MAP_SHARED, file), SIZE),
		      remove_in_child);
	assert_silent(watch(map_at(quiet_address(), SIZE, MAP_PRIVATE, file), SIZE),
		      truncate_file);
}

static void attach_over(char *memory)
{
	require(call_shmat(new_segment(SIZE, 0), memory, SHM_REMAP) == memory);
}

TEST(shm_remap_sends_no_event)
{
	route = ROUTE_ASSEMBLY;
	assert_silent(watched_memory(), attach_over);
}

static void guard(char *memory)
{
	guard_briefly(call_madvise, memory, SIZE);
}

static void guard_by_uring(char *memory)
{
	require(uring_madvise(memory, SIZE, MADV_GUARD_INSTALL, NULL) == 0);
	require(uring_madvise(memory, SIZE, MADV_GUARD_REMOVE, NULL) == 0);
}

/* Neither of the guest's kernels has guards. */
LOOP_TEST(guards_send_no_event, in_guest() ? 0 : 2)
{
	if (!need_guards.met())
		SKIP(need_guards.lack);
	route = ROUTE_ASSEMBLY;
	assert_silent(watched_memory(), _i ? guard_by_uring : guard);
}

TEST(an_address_is_free_before_its_unmap_event_is_read_and_the_fence_says_so)
{
	char *memory = watched_memory();
	pthread_t thread;

	ck_assert_int_eq(uffd_fence(uffd), -EINVAL);
	thread = start_call(unmap, memory);
	map_private_at(memory, SIZE);
	ck_assert_int_eq(uffd_fence(uffd), -EAGAIN);
	finish_call(thread, UFFD_EVENT_UNMAP);
	ck_assert_int_eq(uffd_fence(uffd), -EINVAL);
}

TEST(the_remove_event_comes_before_the_pages_go)
{
	char *memory = watched_memory();
	pthread_t thread = start_call(discard, memory);
	uint64_t mark = mark_pages(memory, SIZE);

	ck_assert_int_eq(uffd_fence(uffd), -EAGAIN);
	finish_call(thread, UFFD_EVENT_REMOVE);
	ck_assert(!pages_have_mark(memory, SIZE, mark));
}

TEST(the_thread_that_unmaps_waits_until_its_event_is_read)
{
	pthread_t thread = start_call(unmap, watched_memory());

	usleep(20 * 1000);
	ck_assert(!returned);
	finish_call(thread, UFFD_EVENT_UNMAP);
	ck_assert(returned);
}

TEST(a_child_of_bare_fork_finds_its_page_wiped_and_nothing_watched)
{
	char *memory = watched_memory();
	char *flag = map_private(page);
	pid_t child;

	ck_assert_int_eq(madvise(flag, page, MADV_WIPEONFORK), 0);
	*flag = 1;
	child = _Fork();
	if (child == 0)
		_exit(*flag || munmap(memory, SIZE) < 0);
	require_success(child);
	ck_assert_int_eq(*flag, 1);
	ck_assert(!uffd_has_event(uffd, 0));
}

TEST(a_child_that_keeps_the_descriptor_keeps_the_parent_watched)
{
	char *memory = watched_memory();
	pid_t child = _Fork();

	if (child == 0) {
		require(uffd_read(uffd) == UFFD_EVENT_UNMAP);
		_exit(0);
	}
	close(uffd);
	unmap(memory);
	require_success(child);
}

TEST(a_range_belongs_to_one_userfaultfd)
{
	char *memory = watched_memory();

	ck_assert_int_eq(
		uffd_register(uffd_open(), memory, SIZE, UFFDIO_REGISTER_MODE_WP),
		-EBUSY);
	assert_watched(memory);
}

TEST(only_older_kernels_let_another_userfaultfd_end_a_watch)
{
	char *memory = watched_memory();
	int err = uffd_unregister(uffd_open(), memory, SIZE);

	if (err && !in_guest()) {
		ck_assert_int_eq(err, -EINVAL);
		assert_watched(memory);
		return;
	}
	ck_assert_int_eq(err, 0);
	unmap(memory);
	ck_assert(!uffd_has_event(uffd, 0));
}
