/* A preloaded library that logs what /proc no longer has when a benchmark comes to read it.
 * It appends lines to the file that USAGE_LOG names:
 *
 *   thread PID TID CPU_NS NAME    when a thread that pthread_create made ends
 *   peak PID KIB                  when a process exits: its largest resident set
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

typedef void *routine_fn(void *);
typedef int create_fn(pthread_t *, const pthread_attr_t *, routine_fn *, void *);

struct start {
	routine_fn *routine;
	void *argument;
};

static create_fn *real_create;
static pthread_key_t ending;

static void append(const char *line)
{
	const char *path = getenv("USAGE_LOG");
	FILE *log = fopen(path, "ae");

	if (!log || fputs(line, log) < 0 || fclose(log) != 0)
		perror(path);
}

static void log_thread(void *unused __attribute__((unused)))
{
	struct timespec used;
	char name[16], line[96];

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	prctl(PR_GET_NAME, name);
	/* Ours are counted as what the others leave of the total, and must not pay for a line. */
	if (strstr(name, "sigwalk") == name)
		return;
	snprintf(line, sizeof(line), "thread %d %d %ld %s\n", getpid(), gettid(),
		 used.tv_sec * 1000000000 + used.tv_nsec, name);
	append(line);
}

static void log_peak(int status __attribute__((unused)), void *unused __attribute__((unused)))
{
	FILE *file = fopen("/proc/thread-self/status", "re");
	char field[256], line[64];

	if (!file)
		return;
	while (fgets(field, sizeof(field), file)) {
		if (strstr(field, "VmHWM:") == field) {
			snprintf(line, sizeof(line), "peak %d %ld\n", getpid(),
				 strtol(field + strlen("VmHWM:"), NULL, 10));
			append(line);
		}
	}
	fclose(file);
}

/* Ends in a tail call, so that no profiler has one more frame to walk. */
static void *run(void *argument)
{
	struct start start = *(struct start *)argument;

	free(argument);
	pthread_setspecific(ending, &ending);
	return start.routine(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, routine_fn *routine,
		   void *argument)
{
	struct start *start = malloc(sizeof(*start));

	if (!start)
		return EAGAIN;
	*start = (struct start){ routine, argument };

	int err = real_create(thread, attr, run, start);

	if (err)
		free(start);
	return err;
}

/* Linked with -z initfirst: this runs before a profiler can start a thread, and log_peak runs
 * after its work at exit. */
__attribute__((constructor)) static void set_up(void)
{
	real_create = (create_fn *)dlsym(RTLD_NEXT, "pthread_create");
	pthread_key_create(&ending, log_thread);
	on_exit(log_peak, NULL);
}
