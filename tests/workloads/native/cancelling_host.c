// A C program that loads C++ code, whose thread leaves by pthread_exit. Its destructor is skipped
// if anything in the process has taken over the _Unwind_* functions.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	void *(*run)(void *) = library ? dlsym(library, "exit_thread") : NULL;
	int destructors = 0;
	pthread_t thread;

	if (!run || pthread_create(&thread, NULL, run, &destructors) != 0) {
		fputs("usage: cancelling_host LIBRARY\n", stderr);
		return 1;
	}
	pthread_join(thread, NULL);
	printf("truth destructors %d\n", destructors);
	return 0;
}
