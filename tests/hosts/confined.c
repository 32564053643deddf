/* confined.c - hosts that would feel a thread which shared their root, rights or C library. */
#include "tests/hosts/host.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
	NOBODY = 65534
};

FRAME static void work(void)
{
	burn(300 * MILLISECOND);
}

static void stays_single(void)
{
	work();
	expect(__libc_single_threaded);
}

static void *pause_for_ever(void *unused)
{
	pause();
	return unused;
}

static void *end_at_once(void *unused)
{
	return unused;
}

static void set_capabilities(unsigned wanted)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };

	expect(syscall(SYS_capset, &header,
		       (struct __user_cap_data_struct[2]){ { wanted, wanted, 0 } }) == 0);
}

/* The first thread gives us a libc thread, which must keep the capability too. */
static void keeps_a_capability(void)
{
	pthread_join(spawn(end_at_once, NULL, 0), NULL);
	expect(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(NOBODY) == 0);
	set_capabilities(1 << CAP_SETGID);
	spawn(pause_for_ever, NULL, 0);
	expect(setegid(100) == 0);
}

static bool every_thread_has(const char *line)
{
	char text[8192];
	bool all_have = true;
	glob_t found;

	expect(glob("/proc/self/task/*/status", 0, NULL, &found) == 0 && found.gl_pathc > 2);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int fd = open(found.gl_pathv[i], O_RDONLY);
		ssize_t size = read(fd, memset(text, 0, sizeof(text)), sizeof(text) - 1);

		all_have &= size <= 0 || strstr(text, line);
		close(fd);
	}
	globfree(&found);
	return all_have;
}

static void await_every_thread(const char *line)
{
	for (int i = 0; !every_thread_has(line); i++, sleep_for(10 * MILLISECOND))
		expect(i < 1000);
}

static void drops_root(void)
{
	expect(setgroups(1, &(gid_t){ 100 }) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
	expect(prctl(PR_SET_DUMPABLE, 1) == 0);
	await_every_thread(
		"\nUid:\t65534\t65534\t65534\t65534\nGid:\t65534\t65534\t65534\t65534\n");
	expect(every_thread_has("\nGroups:\t100 \n") &&
	       every_thread_has("\nCapPrm:\t0000000000000000\n"));
	expect(prctl(PR_GET_DUMPABLE) == 1);
}

static void drops_capabilities_by_system_call(void)
{
	set_capabilities(0);
	await_every_thread("\nCapPrm:\t0000000000000000\n");
}

static void enters_a_jail(void)
{
	expect(chroot("jail") == 0 && chdir("/") == 0);
	work();
	sleep_for(700 * MILLISECOND);
}

static void has_no_descriptors(void)
{
	expect(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 }) == 0);
	work();
	sleep_for(700 * MILLISECOND);
}

static void works_and_sleeps(void)
{
	work();
	sleep_for(700 * MILLISECOND);
}

static void clears_its_umask(void)
{
	umask(0);
	work();
}

/* As ps does, and a program that has such a folder. */
static void counts_its_threads(void)
{
	struct stat status, truth;

	expect(stat("myself/task", &status) == 0);
	expect(fstat(open("myself/task", O_PATH), &truth) == 0);
	expect(status.st_nlink == truth.st_nlink);
	expect(stat("/proc/self/task", &status) == 0 && status.st_nlink == 3);
	work();
}

/* As Chromium does. */
static void shuts_itself_in(void)
{
	glob_t found;

	counts_its_threads();
	expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	expect(glob("/proc/self/task/*", 0, NULL, &found) == 0 && found.gl_pathc == 1);
}

static void closes_a_pipe_in_a_new_table(void)
{
	int ends[2];

	expect(pipe(ends) == 0 && unshare(CLONE_FILES) == 0 && close(ends[1]) == 0);
	expect(poll(&(struct pollfd){ ends[0], .events = POLLIN }, 1, 5000) == 1);
}

static pthread_mutex_t robust;

static void *die_holding(void *unused)
{
	pthread_mutex_lock(&robust);
	return unused;
}

static void locks_a_lost_mutex(void)
{
	pthread_mutexattr_t attributes;

	alarm(20);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	pthread_join(spawn(die_holding, NULL, 0), NULL);
	expect(pthread_mutex_lock(&robust) == EOWNERDEAD);
	pthread_mutex_unlock(&robust);
	for (int i = 0; i < 3; i++)
		expect(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

FRAME static bool is_free(void (*volatile *release)(void *))
{
	return *release == free;
}

/* Until its input ends. */
static void compares_an_address(void)
{
	void (*volatile release)(void *) = free;
	char text[4096] = "";

	memset(text, 'x', sizeof(text) - 1);
	expect(write(STDOUT_FILENO, "\n", 1) == 1);
	do {
		expect(is_free(&release));
		release(strdup(text));
	} while (poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, 1) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "stays-single", stays_single },
		{ "keeps-a-capability", keeps_a_capability },
		{ "drops-root", drops_root },
		{ "drops-capabilities-by-system-call", drops_capabilities_by_system_call },
		{ "enters-a-jail", enters_a_jail },
		{ "has-no-descriptors", has_no_descriptors },
		{ "works-and-sleeps", works_and_sleeps },
		{ "clears-its-umask", clears_its_umask },
		{ "counts-its-threads", counts_its_threads },
		{ "shuts-itself-in", shuts_itself_in },
		{ "closes-a-pipe-in-a-new-table", closes_a_pipe_in_a_new_table },
		{ "locks-a-lost-mutex", locks_a_lost_mutex },
		{ "compares-an-address", compares_an_address },
	};

	return run_scenario(argc > 1 ? argv[1] : NULL, scenarios, ARRAY_COUNT(scenarios));
}
