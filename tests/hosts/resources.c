/* Programs that are short of stack or descriptors, or that do as they like with them. */
#include "tests/hosts/host.h"

#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum {
	KEYS = 100, /* beyond the first 32, pthread_setspecific allocates */
	HANDLER_STACK = 4096,
	CANARY = 0x5a,
	DESCRIPTORS = 64,
};

static pthread_key_t keys[KEYS];
static atomic_uint destructed;

FRAME static void burn_in_destructor(void *value)
{
	if (value == &keys[KEYS - 1])
		burn(3 * MILLISECOND);
	destructed++;
}

static void *use_keys(void *unused)
{
	for (uint64_t end = 8 * MILLISECOND; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (int i = 0; i < KEYS; i++)
			expect(pthread_setspecific(keys[i], &keys[i]) == 0);
		for (int i = 0; i < KEYS; i++)
			expect(pthread_getspecific(keys[i]) == &keys[i]);
	}
	pthread_exit(unused);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void exiting_threads(void)
{
	/* Destructors run in the order of their keys, and a profiler may make one for the first
	 * thread. */
	pthread_join(spawn(do_nothing, NULL, 0), NULL);
	for (int i = 0; i < KEYS; i++)
		expect(pthread_key_create(&keys[i], burn_in_destructor) == 0);
	for (int i = 0; i < 40; i++)
		pthread_join(spawn(use_keys, NULL, 0), NULL);
	expect(destructed == 40 * KEYS);
}

static volatile uintptr_t handler_frame;

static void note_frame(int signo)
{
	(void)signo;
	handler_frame = (uintptr_t)__builtin_frame_address(0);
}

/* What the kernel itself pushes, which depends on the CPU. */
static size_t signal_frame_size(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = note_frame }, NULL);
	raise(SIGUSR1);
	return (uintptr_t)__builtin_frame_address(0) - handler_frame;
}

FRAME static void burn_with_room(const char *stack_end, size_t room)
{
	volatile char *used = alloca((char *)__builtin_frame_address(0) - stack_end - room);

	*used = 0;
	burn(150 * MILLISECOND);
}

static void *use_small_stack(void *unused)
{
	pthread_attr_t attributes;
	void *end;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &end, &size);
	pthread_attr_destroy(&attributes);
	burn_with_room(end, signal_frame_size() + HANDLER_STACK + 512);
	return unused;
}

static void small_stack(void)
{
	pthread_join(spawn(use_small_stack, NULL, 32 << 10), NULL);
}

static struct {
	char canary[8192], bytes[32 << 10];
} alternate;
static volatile size_t alternate_room;

static void on_alternate_stack(int signo)
{
	(void)signo;
	burn_with_room(alternate.bytes, alternate_room);
}

static void alternate_stack(void)
{
	stack_t stack = { .ss_sp = alternate.bytes, .ss_size = sizeof(alternate.bytes) };
	struct sigaction action = { .sa_handler = on_alternate_stack, .sa_flags = SA_ONSTACK };
	size_t frame_size = signal_frame_size();

	memset(alternate.canary, CANARY, sizeof(alternate.canary));
	expect(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
	/* First with room for a walk, then without. */
	alternate_room = frame_size + 2 * HANDLER_STACK;
	raise(SIGUSR1);
	alternate_room = frame_size + 768;
	raise(SIGUSR1);
	for (size_t i = 0; i < sizeof(alternate.canary); i++)
		expect(((volatile char *)alternate.canary)[i] == CANARY);
}

static pthread_barrier_t barrier;

FRAME static void *burn_in_crowd(void *busy)
{
	pthread_barrier_wait(&barrier);
	if (busy)
		burn(12 * MILLISECOND);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static void crowd_with_few_descriptors(void)
{
	static pthread_t threads[2000];
	struct rlimit limit;
	int own[256], opened = 0;

	getrlimit(RLIMIT_NOFILE, &limit);
	warm_up();
	pthread_barrier_init(&barrier, NULL, ARRAY_COUNT(threads) + 1);
	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		threads[i] = spawn(burn_in_crowd, i < 50 ? threads : NULL, 0);
	sleep_for(300 * MILLISECOND);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	sleep_for(200 * MILLISECOND);
	while (opened < (int)ARRAY_COUNT(own) && (own[opened] = dup(STDERR_FILENO)) >= 0)
		opened++;
	expect(opened + 3 >= (int)limit.rlim_cur);
	while (opened > 0)
		close(own[--opened]);
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
		pthread_join(threads[i], NULL);
	while (perf_descriptors() > 2)
		sleep_for(10 * MILLISECOND);
}

static int own_file;

FRAME static void burn_after_reuse(void)
{
	burn(300 * MILLISECOND);
}

static void *reuse_descriptors(void *unused)
{
	warm_up();
	for (int number = STDERR_FILENO + 1; number < DESCRIPTORS; number++)
		expect(dup2(own_file, number) == number);
	warm_up();
	burn_after_reuse();
	return unused;
}

static void reused_descriptors(void)
{
	struct stat own, status;

	own_file = fileno(tmpfile());
	pthread_join(spawn(reuse_descriptors, NULL, 0), NULL);
	expect(fstat(own_file, &own) == 0 && own.st_size == 0);
	for (int number = STDERR_FILENO + 1; number < DESCRIPTORS; number++)
		expect(fstat(number, &status) == 0 && status.st_ino == own.st_ino);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "exiting-threads", exiting_threads },
		{ "small-stack", small_stack },
		{ "alternate-stack", alternate_stack },
		{ "few-descriptors", crowd_with_few_descriptors },
		{ "reused-descriptors", reused_descriptors },
	};

	return run_scenario(argv[argc > 0], scenarios, ARRAY_COUNT(scenarios));
}
