/* Works in two threads and in a child, to be built with each sanitizer. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void *work(void *unused)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
		void *volatile block = calloc(1, 100);

		for (volatile int i = 0; i < 10000; i++)
			;
		free(block);
	}
	return unused;
}

int main(void)
{
	pthread_t thread;
	int status = 1;

	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	if (fork() == 0) {
		work(NULL);
		return 0;
	}
	wait(&status);
	return status == 0 ? 0 : 1;
}
