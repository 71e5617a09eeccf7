/* A UFFDIO_WRITEPROTECT of no bytes, on a userfaultfd that watches nothing. */
#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/fence.h"
#include "bench/worker.h"

int fence_open(void)
{
	struct uffdio_api api = { .api = UFFD_API };
	int fence = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	if (fence < 0 || ioctl(fence, UFFDIO_API, &api) < 0)
		unavailable("no userfaultfd: %s", strerror(errno));
	return fence;
}

void fence_pass(int fence)
{
	struct uffdio_writeprotect nothing = { 0 };

	if (ioctl(fence, UFFDIO_WRITEPROTECT, &nothing) == 0 || errno != EINVAL)
		unavailable("this kernel has no fence");
}
