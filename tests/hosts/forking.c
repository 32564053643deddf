/* forking.c - servers that fork: for workers, for each connection, or to become a daemon. */
#include "tests/hosts/host.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum {
	NOBODY = 65534,
	LEAKED_BYTES = 64 << 20,
};

static int count;
static void *volatile kept;

FRAME static void serve(void)
{
	burn(400 * MILLISECOND);
}

static void await_children(void)
{
	for (int status; wait(&status) > 0;)
		expect(status == 0);
}

static size_t count_threads(void)
{
	glob_t found;

	expect(glob("/proc/self/task/*", 0, NULL, &found) == 0);

	size_t threads = found.gl_pathc;

	globfree(&found);
	return threads;
}

/* Each says how many threads of ours it has. */
static void workers(void)
{
	for (int i = 0; i < count; i++) {
		if (fork() != 0)
			continue;
		expect(getuid() != 0 || (chroot("jail") == 0 || errno == ENOENT));
		expect(getuid() != 0 || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0));
		serve();
		if (access("/proc", F_OK) == 0)
			dprintf(STDOUT_FILENO, "%zu\n", count_threads() - 1);
		exit(0);
	}
	await_children();
}

/* Prints the microseconds of CPU time that a child takes, which only sleeps. */
static void connections(void)
{
	struct rusage used;

	for (int i = 0; i < count; i++, await_children())
		if (fork() == 0)
			exit((int)sleep_for(50 * MILLISECOND));
	getrusage(RUSAGE_CHILDREN, &used);
	printf("%ld\n", ((used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
			 used.ru_utime.tv_usec + used.ru_stime.tv_usec) /
				count);
}

static void busy_connections(void)
{
	for (int i = 0; i < count; i++, await_children()) {
		if (fork() == 0) {
			burn(40 * MILLISECOND);
			exit(0);
		}
	}
}

/* The first process leaves while the others are at work. They keep its stdout until they end. */
static void becomes_a_daemon(void)
{
	for (int i = 0; i < count; i++) {
		if (fork() == 0) {
			serve();
			serve();
			exit(0);
		}
	}
	sleep_for(400 * MILLISECOND);
}

FRAME static void leak(void)
{
	for (size_t i = 0; i < 64; i++)
		kept = malloc(LEAKED_BYTES / 64);
}

static void leaking_worker(void)
{
	if (fork() == 0) {
		sleep_for(200 * MILLISECOND);
		leak();
		expect(read(STDIN_FILENO, (char[8]){ 0 }, 8) >= 0);
		exit(0);
	}
	await_children();
}

/* Prints how many children it could have at once. */
static void crowd(void)
{
	int ends[2], started = 0;

	expect(pipe(ends) == 0);
	for (int i = 0; i < count; i++, sleep_for(20 * MILLISECOND)) {
		pid_t child = fork();

		if (child == 0) {
			close(ends[1]);
			_exit((int)read(ends[0], (char[1]){ 0 }, 1));
		}
		started += child > 0;
	}
	close(ends[1]);
	await_children();
	printf("%d\n", started);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "workers", workers },
		{ "connections", connections },
		{ "busy-connections", busy_connections },
		{ "becomes-a-daemon", becomes_a_daemon },
		{ "leaking-worker", leaking_worker },
		{ "crowd", crowd },
	};

	count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 1;
	return run_scenario(argc > 1 ? argv[1] : NULL, scenarios, ARRAY_COUNT(scenarios));
}
