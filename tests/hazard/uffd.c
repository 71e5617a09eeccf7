/* The tests' own calls to userfaultfd, which share nothing with the library's. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/hazard/system.h"
#include "tests/hazard/uffd.h"

static int control(int uffd, unsigned long request, void *argument)
{
	return ioctl(uffd, request, argument) < 0 ? -errno : 0;
}

int uffd_open(void)
{
	struct uffdio_api api = { .api = UFFD_API,
				  .features = UFFD_FEATURE_EVENT_UNMAP |
					      UFFD_FEATURE_EVENT_REMOVE |
					      UFFD_FEATURE_EVENT_REMAP };
	int uffd = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);

	require(uffd >= 0 && control(uffd, UFFDIO_API, &api) == 0);
	return uffd;
}

int uffd_register(int uffd, char *address, size_t length, unsigned mode)
{
	struct uffdio_register request = { { (uintptr_t)address, length }, mode, 0 };

	return control(uffd, UFFDIO_REGISTER, &request);
}

int uffd_unregister(int uffd, char *address, size_t length)
{
	return control(uffd, UFFDIO_UNREGISTER,
		       &(struct uffdio_range){ (uintptr_t)address, length });
}

int uffd_fence(int uffd)
{
	return control(uffd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){ 0 });
}

bool uffd_has_event(int uffd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = uffd, .events = POLLIN }, 1, milliseconds) ==
	       1;
}

int uffd_read(int uffd)
{
	struct uffd_msg message;

	require(uffd_has_event(uffd, -1));
	require(read(uffd, &message, sizeof(message)) == sizeof(message));
	return message.event;
}
