/*
 * The userfaultfd calls. Ranges are registered for write protection, and nothing is ever
 * protected: that needs no privilege, raises no faults, and still brings the events.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rcache/watch/internal.h"

/* Linux 6.7. With it, the program's own data segment can be registered. */
#ifndef UFFD_FEATURE_WP_ASYNC
#define UFFD_FEATURE_WP_ASYNC (1 << 15)
#endif

#define EVENTS \
	(UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP)

enum { EVENTS_PER_READ = 32 };

static int open_with(uint64_t features)
{
	struct uffdio_api api = { .api = UFFD_API, .features = features };
	int uffd = (int)syscall(SYS_userfaultfd,
				O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
	int err;

	if (uffd < 0)
		return -errno;
	if (ioctl(uffd, UFFDIO_API, &api) == 0)
		return uffd;
	err = -errno;
	close(uffd);
	return err;
}

int hp_uffd_open(void)
{
	int uffd = open_with(EVENTS | UFFD_FEATURE_WP_ASYNC);

	return uffd == -EINVAL ? open_with(EVENTS) : uffd;
}

int hp_uffd_register(int uffd, struct hp_range range)
{
	struct uffdio_register request = {
		.range = { range.first, hp_range_length(range) },
		.mode = UFFDIO_REGISTER_MODE_WP,
	};

	return ioctl(uffd, UFFDIO_REGISTER, &request) == 0 ? 0 : -errno;
}

void hp_uffd_unregister(int uffd, struct hp_range range)
{
	struct uffdio_range request = { range.first, hp_range_length(range) };

	/* Older kernels unregister another userfaultfd's range, but register none. */
	if (hp_uffd_register(uffd, range) == 0)
		ioctl(uffd, UFFDIO_UNREGISTER, &request);
}

void hp_uffd_read(int uffd, hp_event_fn *handle, void *context)
{
	struct uffd_msg messages[EVENTS_PER_READ];
	/* Bare, since what interposes read() may allocate, and knows only one table. */
	long bytes = syscall(SYS_read, uffd, messages, sizeof(messages));

	for (long i = 0; i < bytes / (long)sizeof(messages[0]); i++) {
		const struct uffd_msg *message = &messages[i];
		uint64_t start = message->arg.remove.start;
		uint64_t length = message->arg.remove.end - start;

		if (message->event == UFFD_EVENT_REMAP) {
			start = message->arg.remap.from;
			length = message->arg.remap.len;
		}
		if (length)
			handle(context, hp_range_at((uintptr_t)start, (size_t)length),
			       message->event == UFFD_EVENT_REMOVE ? HP_PAGES_GOING :
								     HP_PAGES_GONE);
	}
}
