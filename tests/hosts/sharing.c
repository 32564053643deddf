/* sharing.c - hosts that use what a profiler is tempted to share: descriptors, stdio and locks. */
#include "platform/base/hash.h"
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char **arguments;
static atomic_bool is_stuck;

/* Stands in for a file system that has hung, for any path with "/slow" in it. */
static int open_slowly(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	mode_t mode = va_arg(rest, mode_t);

	va_end(rest);
	while (strstr(path, "/slow")) {
		is_stuck = true;
		pause();
	}
	return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

/* The library lets nobody interpose, so this changes its own table. */
static int redirect(struct dl_phdr_info *object, size_t size, void *pair)
{
	void *const *from_and_to = pair;

	(void)size;
	for (size_t i = 0; strstr(object->dlpi_name, "/libsigwalk.so") && i < object->dlpi_phnum;
	     i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr,
			  page = start & -(uintptr_t)getpagesize();

		if (segment->p_type != PT_GNU_RELRO)
			continue;
		expect(mprotect((void *)page, start + segment->p_memsz - page,
				PROT_READ | PROT_WRITE) == 0);
		for (void **slot = (void **)start; (uintptr_t)slot < start + segment->p_memsz;
		     slot++)
			if (*slot == from_and_to[0])
				*slot = from_and_to[1];
	}
	return 0;
}

static void await_line(void)
{
	expect(read(STDIN_FILENO, (char[8]){ 0 }, 8) > 0);
}

/* Never 0 or 1, which talk to the test. */
static int low_number(uint64_t random)
{
	return 2 + (int)(random % 14);
}

static long call_at_random(uint64_t random, char bytes[8])
{
	static const char *const files[] = { "own-a", "own-b", "own-c" };
	int number = low_number(random >> 8), other = low_number(random >> 24);

	switch (random % 8) {
	case 0:
	case 1:
		return open(files[other % ARRAY_COUNT(files)], O_RDWR | O_CREAT, 0600);
	case 2:
		return dup2(number, other);
	case 3:
		return close(number) + 2 * close(number);
	case 4:
		return close_range(other + 4, ~0U, 0);
	case 5:
		return write(number, &random, sizeof(random));
	case 6:
		return read(number, bytes, 8);
	default:
		return fcntl(number, F_DUPFD, 2);
	}
}

/* Prints a hash of every number and byte that it got. */
static void descriptor_storm(void)
{
	uint64_t seen = 0;

	await_line();
	closefrom(STDERR_FILENO);
	for (uint64_t call = 0; call < 1000000; call++) {
		char bytes[8] = { 0 };
		long result = call_at_random(hash_word(0, call), bytes);

		seen = hash_bytes(hash_word(seen, (uint64_t)result), bytes, sizeof(bytes));
	}
	dprintf(STDOUT_FILENO, "%" PRIx64 "\n", seen);
	await_line();
}

static void fork_and_wait(void)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(0);
	expect(waitpid(child, &status, 0) == child && status == 0);
}

/* Then it prints the time, and exits. */
static void use_shared_locks(void)
{
	for (int round = 0; round < 20; round++) {
		burn(10 * MILLISECOND);
		fork_and_wait();
		fflush(NULL);
		expect(dlclose(dlopen("libutil.so.1", RTLD_NOW)) == 0);
	}
	printf("%" PRIu64 "\n", clock_ns(CLOCK_MONOTONIC));
}

/* The test says when the output is stuck. */
static void beside_stuck_output(void)
{
	burn(100 * MILLISECOND);
	await_line();
	use_shared_locks();
}

/* It runs code of the library that it is given, whose symbols may be what is slow. */
static void beside_stuck_files(void)
{
	void (*work)(void) = dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_run");

	expect(work);
	dl_iterate_phdr(redirect, (void *[]){ open, open_slowly });
	while (!is_stuck)
		work();
	use_shared_locks();
}

static atomic_bool is_restored;

/* The consumer wakes from a wait as CRIU would restore it: each number means a file of the host's.
 */
static long wake_with_hosts_files(long number, long a, long b, long c, long d, long e, long f)
{
	long result = syscall(number, a, b, c, d, e, f);
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	if (number == SYS_futex && result < 0 && errno == ETIMEDOUT &&
	    strcmp(name, "sigwalk") == 0 && !atomic_exchange(&is_restored, true))
		for (int file = open(arguments[0], O_WRONLY | O_APPEND), i = 0; i < 64; i++)
			dup2(file, i);
	return result;
}

static void restored(void)
{
	burn(300 * MILLISECOND);
	sleep_for(SECOND);
	dl_iterate_phdr(redirect, (void *[]){ syscall, wake_with_hosts_files });
	while (!is_restored)
		sleep_for(MILLISECOND);
	burn(SECOND);
}

static void *start_and_stop(void *unused)
{
	int (*start)(const char *) = dlsym(RTLD_DEFAULT, "sigwalk_start");
	int (*stop)(void) = dlsym(RTLD_DEFAULT, "sigwalk_stop");

	for (int round = 0; round < 30; round++)
		expect(start(arguments[1]) == 0 && stop() == 0);
	is_stuck = true;
	return unused;
}

/* Loads a library whose constructor forks and starts a thread, while sigwalk starts. */
static void constructors(void)
{
	pthread_t starter = spawn(start_and_stop, NULL, 0);

	do
		expect(dlclose(dlopen(arguments[0], RTLD_NOW)) == 0);
	while (!is_stuck);
	pthread_join(starter, NULL);
}

static void load_and_burn(void)
{
	expect(dlopen(arguments[0], RTLD_NOW));
	burn(300 * MILLISECOND);
}

/* Runs a command under a filter like those of older container runtimes. */
static void without_close_range(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close_range, 0, 2),
		/* The storm's own calls have no flags. */
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 2, 1),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_unshare, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	expect(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	expect(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ ARRAY_COUNT(rules), rules }) == 0);
	expect(close_range(0, ~0U, CLOSE_RANGE_UNSHARE) != 0);
	execvp(arguments[0], arguments);
	expect(false);
}

FRAME static void steady_work(void)
{
	burn(700 * MILLISECOND);
}

FRAME static void stall(void)
{
	burn(200 * MILLISECOND);
}

/* Prints when the stall began and ended, and works on until it is told to end. */
static void stall_once(void)
{
	steady_work();

	uint64_t start_ns = clock_ns(CLOCK_REALTIME);

	stall();

	uint64_t end_ns = clock_ns(CLOCK_REALTIME);

	steady_work();
	dprintf(STDOUT_FILENO, "%" PRIu64 " %" PRIu64 "\n", start_ns, end_ns);
	await_line();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "descriptor-storm", descriptor_storm },
		{ "beside-stuck-output", beside_stuck_output },
		{ "beside-stuck-files", beside_stuck_files },
		{ "restored", restored },
		{ "constructors", constructors },
		{ "load-and-burn", load_and_burn },
		{ "without-close-range", without_close_range },
		{ "stall-once", stall_once },
	};

	arguments = argv + (argc > 1 ? 2 : argc);
	return run_scenario(argv[1], scenarios, ARRAY_COUNT(scenarios));
}
