/* The io_uring backend, by itself, on the real kernel. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/fixed-io.h"
#include "tests/support/harness.h"

static struct io_uring ring;
static struct hugepin_backend backend;
static size_t page_size;
static char *page;

static void open_ring(unsigned flags)
{
	int err = io_uring_queue_init(2, &ring, flags);

	if (err == -EPERM || err == -ENOSYS)
		SKIP("io_uring is denied");
	ck_assert_int_eq(err, 0);
	page_size = (size_t)sysconf(_SC_PAGESIZE);
	page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	ck_assert_ptr_ne(page, MAP_FAILED);
}

static void open_backend(unsigned slots)
{
	open_ring(0);
	ck_assert_int_eq(hugepin_backend_uring(&ring, slots, &backend), 0);
}

static int pin_page(void **handle)
{
	return backend.pin(backend.context, page, page_size, 0, handle);
}

/* The page's first byte as the kernel sees it through @handle, or -errno. */
static int read_through(const void *handle)
{
	unsigned char byte = 0;
	int ends[2], result;

	ck_assert_int_eq(pipe(ends), 0);
	result = fixed_io(&ring, IORING_OP_WRITE_FIXED, ends[1], page, 1, handle);
	if (result == 1)
		ck_assert_int_eq(read(ends[0], &byte, 1), 1);
	close(ends[0]);
	close(ends[1]);
	return result == 1 ? byte : result;
}

TEST(pin_holds_the_page_until_unpin)
{
	void *handle;

	open_backend(0);
	*page = 7;
	ck_assert_int_eq(pin_page(&handle), 0);
	ck_assert_int_eq(munmap(page, page_size), 0);
	ck_assert_int_eq(read_through(handle), 7);
	backend.unpin(backend.context, handle);
	ck_assert_int_eq(read_through(handle), -EFAULT);
}

TEST(full_table_is_enospc_until_an_unpin)
{
	void *first, *second, *third;

	open_backend(2);
	ck_assert_int_eq(pin_page(&first), 0);
	ck_assert_int_eq(pin_page(&second), 0);
	ck_assert_int_ne(hugepin_uring_index(first), hugepin_uring_index(second));
	ck_assert_int_eq(pin_page(&third), -ENOSPC);
	backend.unpin(backend.context, first);
	ck_assert_int_eq(pin_page(&third), 0);
}

TEST(failed_pin_keeps_no_slot)
{
	void *handle;

	open_backend(1);
	ck_assert_int_eq(mprotect(page, page_size, PROT_READ), 0);
	ck_assert_int_eq(pin_page(&handle), -EFAULT);
	ck_assert_int_eq(mprotect(page, page_size, PROT_READ | PROT_WRITE), 0);
	ck_assert_int_eq(pin_page(&handle), 0);
}

TEST(range_beyond_a_gibibyte_is_e2big_through_a_cache)
{
	struct hugepin_rcache *cache;
	struct hugepin_region *region;
	size_t length = (1u << 30) + 1;
	void *large;

	open_ring(0);
	large = mmap(NULL, length, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	ck_assert_ptr_ne(large, MAP_FAILED);
	ck_assert_int_eq(hugepin_rcache_create(NULL, &cache), 0);
	ck_assert_int_eq(hugepin_rcache_get(cache, large, length, 0, &region), -E2BIG);
	ck_assert_int_eq(hugepin_rcache_destroy(cache), 0);
}

TEST(table_is_busy_until_released)
{
	struct hugepin_backend second;

	open_backend(1);
	ck_assert_int_eq(hugepin_backend_uring(&ring, 1, &second), -EBUSY);
	hugepin_backend_release(&backend);
	ck_assert_int_eq(hugepin_backend_uring(&ring, 1, &second), 0);

	/* The first backend is spent: it must not take the second's table away. */
	hugepin_backend_release(&backend);
	hugepin_backend_release(NULL);
	ck_assert_int_eq(hugepin_backend_uring(&ring, 1, &backend), -EBUSY);
	hugepin_backend_release(&second);
}

TEST(private_ring_is_closed_on_release)
{
	int lowest_free;

	open_ring(0);
	lowest_free = dup(ring.ring_fd);
	close(lowest_free);
	ck_assert_int_eq(hugepin_backend_uring(NULL, 0, &backend), 0);
	hugepin_backend_release(&backend);
	ck_assert_int_eq(dup(ring.ring_fd), lowest_free);
}

TEST(child_leaves_the_parents_table_alone)
{
	void *handle, *childs;
	int status;
	pid_t child;

	open_backend(2);
	ck_assert_int_eq(pin_page(&handle), 0);
	child = fork();
	if (child == 0) {
		int err = pin_page(&childs);

		backend.unpin(backend.context, handle);
		hugepin_backend_release(&backend);
		_exit(err != -ECHILD);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	ck_assert_int_eq(read_through(handle), 0);
}

TEST(pin_is_fork_safe_as_claimed)
{
	int gate[2], status;
	void *handle;
	pid_t child;
	char byte;

	open_backend(1);
	ck_assert(backend.flags & HUGEPIN_BACKEND_FORK_SAFE);
	*page = 1;
	ck_assert_int_eq(pin_page(&handle), 0);
	ck_assert_int_eq(pipe(gate), 0);
	child = fork();
	if (child == 0) {
		close(gate[1]);
		_exit(read(gate[0], &byte, 1) != 0 || *page != 1);
	}

	/* While the child lives, so that a shared page would have to be copied. */
	*page = 2;
	ck_assert_int_eq(read_through(handle), 2);
	close(gate[1]);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

TEST(bad_arguments_are_named)
{
	open_ring(IORING_SETUP_SINGLE_ISSUER);
	ck_assert_int_eq(hugepin_backend_uring(&ring, 1, &backend), -EINVAL);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), "SINGLE_ISSUER"));
	ck_assert_int_eq(hugepin_backend_uring(NULL, 16385, &backend), -EINVAL);
	ck_assert_ptr_nonnull(strstr(hugepin_last_error(), "slots"));
	ck_assert_int_eq(hugepin_backend_uring(NULL, 1, NULL), -EINVAL);
	ck_assert_uint_eq(backend.size, 0);
}
