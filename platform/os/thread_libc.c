/* thread_libc.c - a thread that the C library starts, and that may call anything. */
#include "platform/os/descriptors.h"
#include "platform/os/libc.h"
#include "platform/os/sanitizers.h"
#include "platform/os/thread_start.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	HOST_STACK_BYTES = 1 << 20
};

/* On the stack of its starter, which waits. */
struct birth {
	struct thread_start start;
	struct own_thread *entry; /* NULL outside a host */
	int err;
	struct semaphore done;
};

static void start_from_copy(struct birth *birth)
{
	struct thread_start start = birth->start;

	descriptors_close_copies(false);
	descriptors_plug_standard();
	start.style &= ~THREAD_OWN_TABLE;
	birth->err = thread_start_libc(NULL, start);
}

/* If it returned, an old glibc would end the whole process. */
static int run_between(void *birth)
{
	start_from_copy(birth);
	return (int)syscall(SYS_exit, 0);
}

/* Where close_range is missing, clone can still leave out CLONE_FILES, and filters that refuse
 * unshare allow that. Its thread borrows the caller's identity in libc while the caller is
 * suspended, and only starts the real thread, which inherits its table. */
static void start_through_clone(struct birth *birth)
{
	alignas(16) char stack[32 << 10];

	if (clone(run_between, stack + sizeof(stack),
		  CLONE_VM | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK,
		  birth) >= 0)
		return;
	/* musl's clone makes no threads. */
	if (errno == EINVAL && unshare(CLONE_FILES) == 0)
		start_from_copy(birth);
	else
		birth->err = -errno;
}

/* False if another thread does the work, or none can. */
static bool take_own_table(struct birth *birth)
{
	bool is_unshared = descriptors_unshare(false);

	if (is_unshared)
		descriptors_plug_standard();
	else
		start_through_clone(birth);
	return is_unshared;
}

static void *begin(void *argument)
{
	struct birth *birth = argument;
	struct thread_start start = birth->start;
	struct own_thread *entry = birth->entry;

	sanitizers_enter();
	libc_note_thread_start(__builtin_return_address(0));
	if (entry) {
		entry->pointer = __builtin_thread_pointer();
		entry->tid = entry->listed_tid = gettid();
		entry->is_starting = false;
	}
	/* Not pthread_setname_np from outside, which opens a file. */
	prctl(PR_SET_NAME, start.name);

	bool runs = !(start.style & THREAD_OWN_TABLE) || take_own_table(birth);

	thread_post(&birth->done);
	sanitizers_exempt_thread();

	void *result = runs ? start.run(start.argument) : NULL;

	if (entry) {
		entry->pointer = NULL;
		entry->tid = 0;
		entry->is_held = false;
		runtime_current->thread_changes++;
	}
	sanitizers_leave();
	return result;
}

int thread_start_libc(pthread_t *joinable, struct thread_start start)
{
	struct runtime *runtime = runtime_current;
	struct birth birth = { start,
			       .entry = runtime ? thread_claim_entry(runtime, start) : NULL };
	size_t stack_bytes =
		start.style & THREAD_RUNS_HOST_CODE ? HOST_STACK_BYTES : THREAD_STACK_BYTES;
	pthread_attr_t attributes;
	pthread_t detached;
	sigset_t blocked, before;

	if (runtime && !birth.entry)
		return -EAGAIN;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_bytes + libc_stack_overhead());
	if (!joinable)
		pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

	/* The new thread inherits the mask. */
	pthread_sigmask(SIG_SETMASK, &blocked, &before);

	int err = pthread_create(joinable ?: &detached, &attributes, begin, &birth);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (!err)
		thread_wait(&birth.done, THREAD_FOR_EVER);
	else if (birth.entry)
		birth.entry->is_held = birth.entry->is_starting = false;
	return err ? -err : birth.err;
}
