/* The library's one use of membarrier(). */
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/barrier.h"
#include "common/process.h"

enum { STORE_DRAIN_US = 1000 };

bool hp_barrier_enable(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

void hp_barrier(void)
{
	/* If seccomp has denied it since, wait far longer than stores take to drain. */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) < 0)
		hp_sleep_us(STORE_DRAIN_US);
}
