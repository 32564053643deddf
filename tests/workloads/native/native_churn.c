// Provokes samples while malloc, loader and thread-stack locks are held: malloc/free,
// dlopen/dlclose, pthread churn. Truth: all CPU is beneath workloadRoot, apart from the start-up
// and tear-down of the worker-short threads.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#if __has_attribute(noipa)
#define KEEP_FRAME __attribute__((noipa))
#else
#define KEEP_FRAME __attribute__((noinline))
#endif

struct job {
	const char *thread_name;
	void (*step)(void);
	int repeat;
};

static double deadline;

static double now(void)
{
	struct timespec ts;
	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec + ts.tv_nsec / 1e9;
}

static void require(int condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "failed: %s\n", what);
		exit(1);
	}
}

KEEP_FRAME static void churn_malloc(void)
{
	char *volatile blocks[256];
	for (size_t i = 0; i < 256; i++) {
		blocks[i] = malloc(16 + i * 7919 % 4096);
		require(blocks[i] != NULL, "malloc");
		blocks[i][0] = 1;
	}
	for (size_t i = 0; i < 256; i++) {
		free(blocks[i * 37 % 256]);
	}
}

KEEP_FRAME static void churn_library(void)
{
	static const unsigned char data[262144];
	void *library = dlopen("libz.so.1", RTLD_NOW);
	require(library != NULL, "dlopen libz.so.1");
	unsigned long (*checksum)(unsigned long, const unsigned char *, unsigned) =
		dlsym(library, "adler32");
	require(checksum != NULL, "dlsym adler32");
	checksum(1, data, sizeof data);
	require(dlclose(library) == 0, "dlclose");
}

KEEP_FRAME static void workloadRoot(const struct job *job)
{
	do {
		job->step();
	} while (job->repeat && now() < deadline);
}

static void *thread_main(void *argument)
{
	const struct job *job = argument;
	prctl(PR_SET_NAME, job->thread_name);
	workloadRoot(job);
	return NULL;
}

KEEP_FRAME static void churn_thread(void)
{
	static struct job short_job = { "worker-short", churn_malloc, 0 };
	pthread_t thread;
	require(pthread_create(&thread, NULL, thread_main, &short_job) == 0, "pthread_create");
	require(pthread_join(thread, NULL) == 0, "pthread_join");
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: native_churn SECONDS");
	deadline = now() + atof(argv[1]);
	struct job jobs[] = {
		{ "worker-malloc", churn_malloc, 1 },
		{ "worker-dlopen", churn_library, 1 },
		{ "worker-spawn", churn_thread, 1 },
	};
	pthread_t threads[3];
	for (int i = 0; i < 3; i++) {
		require(pthread_create(&threads[i], NULL, thread_main, &jobs[i]) == 0,
			"pthread_create");
	}
	for (int i = 0; i < 3; i++) {
		pthread_join(threads[i], NULL);
	}
	puts("ok");
	return 0;
}
