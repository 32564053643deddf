/* Waits for pthread locks, faults pages in and sleeps, each in a function of its own, and prints
 * how much of each it did. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static double

enum {
	ROUNDS = 20,
	PAGES = 20000,
	SLEEPS = 200,
};

static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_int is_held;

static void expect(int holds)
{
	if (!holds)
		abort();
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *hold(void *unused)
{
	expect(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&rwlock));
	is_held = 1;
	usleep(10000);
	pthread_mutex_unlock(&mutex);
	usleep(5000);
	pthread_rwlock_unlock(&rwlock);
	return unused;
}

SITE wait_for_mutex(void)
{
	double start = now_ns();

	expect(pthread_mutex_lock(&mutex) == 0);

	double waited = now_ns() - start;

	expect(pthread_mutex_lock(&mutex) == EDEADLK && pthread_mutex_unlock(&mutex) == 0);
	return waited;
}

SITE wait_to_read(void)
{
	double start = now_ns();

	expect(!pthread_rwlock_rdlock(&rwlock) && !pthread_rwlock_unlock(&rwlock));
	return now_ns() - start;
}

SITE lock_alone(void)
{
	for (int i = 0; i < 10000; i++)
		expect(!pthread_mutex_lock(&mutex) && !pthread_mutex_unlock(&mutex));
	return 0;
}

static struct rusage usage(void)
{
	struct rusage own;

	getrusage(RUSAGE_THREAD, &own);
	return own;
}

SITE touch_pages(void)
{
	size_t page = (size_t)getpagesize();
	char *bytes = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	long before = usage().ru_minflt;

	madvise(bytes, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++) {
		bytes[i * page] = 1;
		if (i % 200 == 0)
			usleep(1000);
	}
	return (double)(usage().ru_minflt - before);
}

SITE nap(void)
{
	struct rusage before = usage();

	for (int i = 0; i < SLEEPS; i++)
		expect(usleep(1000) == 0 && getppid() > 0);
	return (double)(usage().ru_nvcsw - before.ru_nvcsw + usage().ru_nivcsw - before.ru_nivcsw);
}

static void *in_new_thread(void *unused)
{
	printf("truth touch_pages %f\n", touch_pages());
	printf("truth nap %f\n", nap());
	return unused;
}

int main(void)
{
	double for_mutex = 0, to_read = 0;
	pthread_mutexattr_t checks;
	pthread_t thread;

	pthread_mutexattr_init(&checks);
	pthread_mutexattr_settype(&checks, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutex_init(&mutex, &checks);
	for (int i = 0; i < ROUNDS; i++) {
		is_held = 0;
		pthread_create(&thread, NULL, hold, NULL);
		while (!is_held)
			usleep(100);
		for_mutex += wait_for_mutex();
		to_read += wait_to_read();
		pthread_join(thread, NULL);
		to_read += lock_alone();
	}
	printf("truth wait_for_mutex %f\ntruth wait_to_read %f\n", for_mutex, to_read);
	pthread_create(&thread, NULL, in_new_thread, NULL);
	return pthread_join(thread, NULL);
}
