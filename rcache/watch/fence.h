/*
 * The fence: a userfaultfd call that does nothing, but fails differently while an event
 * is in flight. It is inline because returns are mispredicted after a system call, and
 * each frame that it crosses adds 5% to a hit.
 */
#pragma once

#include <errno.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

/* Returns 0, -EAGAIN while an event is in flight, or another error if it cannot tell. */
static inline __attribute__((always_inline)) int hp_fence(int uffd)
{
	/* The kernel looks for events before it rejects the empty range. */
	static const struct uffdio_writeprotect nothing;
	long result;

#ifdef __x86_64__
	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"((long)SYS_ioctl), "D"((long)uffd),
			   "S"(UFFDIO_WRITEPROTECT), "d"(&nothing)
			 : "rcx", "r11", "memory");
#else
	result = ioctl(uffd, UFFDIO_WRITEPROTECT, &nothing) < 0 ? -errno : 0;
#endif
	if (result == -EINVAL)
		return 0;
	return result < 0 ? (int)result : -ENOTSUP;
}
