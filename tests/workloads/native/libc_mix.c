/* Spends its time deep in the C library: on three threads, in a signal handler and at exit. Only
 * `work` calls the three kinds of work. With a library and options after the seconds, it loads that
 * and profiles itself. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

enum {
	TEXTS = 300,
	ROUNDS = 30,
};

static double seconds;
static volatile double sink;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

APART static int compare(const void *left, const void *right)
{
	return -strcmp(*(char *const *)left, *(char *const *)right);
}

APART static void sort_numbers(void)
{
	char *texts[TEXTS];

	for (int i = 0; i < TEXTS; i++)
		if (asprintf(&texts[i], "%f %g", i * 7919 % 1000 / 7.0, sin(i)) < 0)
			abort();
	qsort(texts, TEXTS, sizeof(*texts), compare);
	for (int i = 0; i < TEXTS; i++) {
		sink += pow(strtod(texts[i], NULL), 0.3);
		free(texts[i]);
	}
}

APART static void match_pattern(void)
{
	regmatch_t groups[3];
	regex_t pattern;

	regcomp(&pattern, "(a|b)*c[0-9]+(x|y)$", REG_EXTENDED);
	for (int i = 0; i < ROUNDS; i++)
		sink += regexec(&pattern, "ababababbbc1234xababc99y", 3, groups, 0);
	regfree(&pattern);
}

APART static void write_dates(void)
{
	time_t now = time(NULL);
	char text[100];
	struct tm parts;

	for (int i = 0; i < ROUNDS; i++) {
		FILE *file = fopen("/dev/null", "w");

		strftime(text, sizeof(text), "%c", gmtime_r(&now, &parts));
		fprintf(file, "%d %s\n", i, text);
		fclose(file);
	}
}

APART static void *work(void *unused)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		sort_numbers();
		match_pattern();
		write_dates();
	}
	return unused;
}

APART static void *work_with_signals_blocked(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	work(NULL);
	sink++;
	return unused;
}

APART static void work_in_handler(int signo)
{
	work(NULL);
	sink += signo;
}

APART static void work_at_exit(void)
{
	work(NULL);
	sink++;
}

int main(int argc, char **argv)
{
	void *library = argc > 3 ? dlopen(argv[2], RTLD_NOW) : NULL;
	int (*start)(const char *) = library ? dlsym(library, "sigwalk_start") : NULL;
	pthread_t threads[2];

	if (argc < 2 || (argc > 3 && (!start || start(argv[3]) != 0))) {
		fprintf(stderr, "cannot start: %s\n", dlerror());
		return 1;
	}
	seconds = strtod(argv[1], NULL);
	pthread_create(&threads[0], NULL, work, NULL);
	pthread_create(&threads[1], NULL, work_with_signals_blocked, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = work_in_handler }, NULL);
	raise(SIGUSR1);
	atexit(work_at_exit);
	return 0;
}
