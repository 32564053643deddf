/* eager_library.c - a library whose constructor forks and starts a thread, under the loader's lock.
 * With START set, it also starts sigwalk with those options. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
	return unused;
}

__attribute__((constructor)) static void begin(void)
{
	int (*start)(const char *) = dlsym(RTLD_DEFAULT, "sigwalk_start");
	pthread_t thread;

	if (getenv("START") && start(getenv("START")) != 0)
		abort();

	pid_t child = fork();

	if (child == 0)
		_exit(0);
	if (waitpid(child, NULL, 0) != child || pthread_create(&thread, NULL, do_nothing, NULL) ||
	    pthread_join(thread, NULL))
		abort();
}
