/* Loads its arguments as plugins, and prints which object its import of shmat() is in. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/shm.h>

int main(int argc, char **argv)
{
	Dl_info info;

	for (int i = 1; i < argc; i++) {
		if (!dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL))
			return 1;
	}
	return !dladdr((void *)shmat, &info) || puts(info.dli_fname) < 0;
}
