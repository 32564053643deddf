#include "platform/os/thread.h"

#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/libc.h"
#include "platform/os/runtime.h"
#include "platform/os/sanitizers.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXEC_TIMEOUT (10 * MILLISECOND)

enum {
	/* mlockall fills every stack, so they are far smaller than the default. */
	STACK_BYTES = 256 << 10,
	HOST_STACK_BYTES = 1 << 20,
};

struct runtime *_Atomic runtime_current;

struct start {
	const char *name;
	void *(*run)(void *);
	void *argument;
	/* Only for a thread that is to have a table of its own. */
	struct unsharing {
		bool keeps_standard;
		struct start *start;
		int err;
		struct semaphore done;
	} * unsharing;
};

/* Takes the first entry that holds `was`. */
static struct own_thread *find_entry(struct runtime *runtime, pid_t was, pid_t becomes)
{
	for (size_t i = 0; runtime && i < RUNTIME_MAX_THREADS; i++) {
		pid_t expected = was;

		if (runtime->threads[i].tid == was &&
		    atomic_compare_exchange_strong(&runtime->threads[i].tid, &expected, becomes))
			return &runtime->threads[i];
	}
	return NULL;
}

bool thread_is_ours(pid_t tid)
{
	return find_entry(runtime_current, tid, tid);
}

void thread_set_background(void)
{
	struct own_thread *entry = find_entry(runtime_current, gettid(), gettid());

	if (entry)
		entry->is_background = true;
}

static void start_from_copy(struct unsharing *unsharing)
{
	const struct start *start = unsharing->start;

	descriptors_close_copies(unsharing->keeps_standard);
	unsharing->err = thread_start(NULL, start->name, start->run, start->argument);
}

/* If it returned, an old glibc would end the whole process. */
static int run_bare_thread(void *unsharing)
{
	start_from_copy(unsharing);
	return (int)syscall(SYS_exit, 0);
}

/* Where close_range is missing, a bare thread can still be made without CLONE_FILES, and filters
 * that refuse unshare allow that. It borrows the caller's identity in libc while the caller is
 * suspended, and only starts the real thread, which inherits its table. */
static void start_through_clone(struct unsharing *unsharing)
{
	alignas(16) char stack[32 << 10];

	if (clone(run_bare_thread, stack + sizeof(stack),
		  CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK,
		  unsharing) >= 0)
		return;
	/* musl's clone makes no threads. */
	if (errno == EINVAL && unshare(CLONE_FILES) == 0)
		start_from_copy(unsharing);
	else
		unsharing->err = -errno;
}

/* False if another thread does the work, or none can. */
static bool take_own_table(struct start *start)
{
	struct unsharing *unsharing = start->unsharing;
	bool is_unshared = descriptors_unshare(unsharing->keeps_standard);

	unsharing->start = start;
	if (!is_unshared)
		start_through_clone(unsharing);
	thread_post(&unsharing->done);
	return is_unshared;
}

static void *begin(void *argument)
{
	sanitizers_enter();
	sanitizers_exempt_thread();
	libc_note_thread_start(__builtin_return_address(0));

	struct start start = *(struct start *)argument;
	struct runtime *runtime = runtime_current;
	struct own_thread *entry = find_entry(runtime, 0, gettid());

	if (entry)
		runtime->thread_changes++;
	/* Not pthread_setname_np from outside, which opens a file. */
	prctl(PR_SET_NAME, start.name);

	bool runs = !start.unsharing || take_own_table(&start);

	free(argument);

	void *result = runs ? start.run(start.argument) : NULL;

	if (entry) {
		entry->is_background = false;
		entry->tid = 0;
		runtime->thread_changes++;
	}
	sanitizers_leave();
	return result;
}

static int create(pthread_t *thread, struct start start, size_t stack_bytes)
{
	struct start *copy = malloc(sizeof(*copy));
	pthread_attr_t attributes;
	pthread_t detached;
	sigset_t blocked, before;

	if (!copy)
		return -ENOMEM;
	*copy = start;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes + libc_stack_overhead());
	if (!thread)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

	/* The new thread inherits the mask. */
	pthread_sigmask(SIG_SETMASK, &blocked, &before);

	int err = pthread_create(thread ?: &detached, &attributes, begin, copy);

	/* The kernel says this while another thread is in exec, which is about to end this one. */
	if (err == EAGAIN && thread_is_ours(gettid())) {
		thread_sleep(EXEC_TIMEOUT);
		err = pthread_create(thread ?: &detached, &attributes, begin, copy);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (err)
		free(copy);
	return -err;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	return create(thread, (struct start){ name, run, argument, NULL }, STACK_BYTES);
}

int thread_start_for_host_code(const char *name, void *(*run)(void *), void *argument)
{
	return create(NULL, (struct start){ name, run, argument, NULL }, HOST_STACK_BYTES);
}

int thread_start_with_own_table(const char *name, void *(*run)(void *), void *argument,
				bool keeps_standard)
{
	struct unsharing unsharing = { .keeps_standard = keeps_standard };

	int err = create(NULL, (struct start){ name, run, argument, &unsharing }, STACK_BYTES);

	if (!err)
		thread_wait(&unsharing.done, THREAD_FOR_EVER);
	return err ?: unsharing.err;
}
