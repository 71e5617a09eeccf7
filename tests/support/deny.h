/* Has the kernel refuse a system call, to this thread and those that it starts. */
#pragma once

#include <check.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* The call @number gets @answer whenever its second argument, masked, is @value. */
static inline bool filter_call(unsigned number, unsigned mask, unsigned value,
			       unsigned answer)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args[1])),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, answer),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(steps) / sizeof(steps[0]), steps };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static inline void deny(unsigned number, unsigned mask, unsigned value, unsigned error)
{
	ck_assert(filter_call(number, mask, value, SECCOMP_RET_ERRNO | error));
}

/* A thread that can skip the fence finds that out within so many gets. */
enum { GETS_TO_SETTLE = 4096 };

/* A millisecond apart, since the reaper brings the fence back while it runs. */
enum { TRIES_WITHOUT_FENCE = 200 };

/* From then on, a get that needs the fence is no hit. */
static inline void deny_the_fence(void)
{
	deny(SYS_ioctl, ~0u, UFFDIO_WRITEPROTECT, EPERM);
}
