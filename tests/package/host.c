/* Loads its arguments as plugins, and prints which object its import of shmat() is in. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>

int main(int argc, char **argv)
{
	/* In a fixed-address program, this makes its stub the function's address. */
	int (*volatile unmap)(void *, size_t) = munmap;
	Dl_info info;

	for (int i = 1; i < argc; i++) {
		if (!dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL))
			return 1;
	}
	unmap(NULL, 0);
	return !dladdr((void *)shmat, &info) || puts(info.dli_fname) < 0;
}
