// Loads, runs and unloads two libraries in turn, so that they keep reusing one address.
// Truth: the first library runs only beneath use_first, and the second only beneath use_second.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP_FRAME __attribute__((noinline))

KEEP_FRAME static int use(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);
	void (*run)(void) = library ? dlsym(library, "plugin_run") : NULL;

	if (!run) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	run();
	return dlclose(library);
}

KEEP_FRAME static int use_first(char **paths)
{
	return !use(paths[0]);
}

KEEP_FRAME static int use_second(char **paths)
{
	return !use(paths[1]);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs("usage: plugin_churn SECONDS LIBRARY LIBRARY\n", stderr);
		return 1;
	}
	for (double end = atof(argv[1]) * CLOCKS_PER_SEC; (double)clock() < end;)
		if (!use_first(argv + 2) || !use_second(argv + 2))
			return 1;
	puts("ok");
	return 0;
}
