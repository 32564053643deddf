/* thread_bare.c - a thread with a stack, and just enough around its thread pointer for errno. */
#include "platform/arch/bare_thread.h"
#include "platform/os/descriptors.h"
#include "platform/os/futex.h"
#include "platform/os/libc.h"
#include "platform/os/thread_start.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define AS_PTHREAD                                                                                 \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |        \
	 CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define SIGNAL_BIT(signo) (UINT64_C(1) << ((signo)-1))

enum {
	/* Its table is a copy from its birth. */
	HAS_COPIED_TABLE = THREAD_RUNS_HOST_CODE << 1
};

/* False if a second thread does the work, since close_range is missing or refused. */
static bool take_own_table(struct thread_start start)
{
	bool keeps_standard = start.style & THREAD_KEEPS_STANDARD;

	if (start.style & HAS_COPIED_TABLE) {
		descriptors_close_copies(keeps_standard);
		return true;
	}
	if (descriptors_unshare(keeps_standard))
		return true;
	start.style |= HAS_COPIED_TABLE;

	int err = thread_start_bare(NULL, start);

	if (err == -EINVAL && unshare(CLONE_FILES) == 0) { /* qemu-user */
		descriptors_close_copies(keeps_standard);
		return true;
	}
	if (err)
		runtime_note_failure(start.run, err);
	return false;
}

static void begin(void *argument)
{
	struct own_thread *self = argument;
	struct thread_start start = self->start;

	self->listed_tid = self->tid;
	libc_enter_bare_thread();
	prctl(PR_SET_NAME, start.name);
	if (start.style & THREAD_OWN_ROOT) {
		/* Neither keeps a file system busy, nor lets others write what we make. */
		(void)!chdir("/");
		umask(umask(S_IWGRP | S_IWOTH) | S_IWGRP | S_IWOTH);
	}
	if (!(start.style & THREAD_OWN_TABLE) || take_own_table(start))
		start.run(start.argument);
	runtime_current->thread_changes++;
}

/* A guard page, the stack, and both sides of the thread pointer. An entry keeps it for its next
 * thread, since none can free the stack that it runs on. */
static char *map_memory(size_t page, size_t side)
{
	size_t size = page + THREAD_STACK_BYTES + 2 * side;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	mprotect(memory, page, PROT_NONE);
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

static int clone_into(struct own_thread *thread, char *stack_top)
{
	unsigned style = thread->start.style;
	unsigned long flags = AS_PTHREAD & ~(style & HAS_COPIED_TABLE ? CLONE_FILES : 0);
	long tid = style & THREAD_OWN_ROOT
			   ? bare_thread_clone(flags & ~CLONE_FS, stack_top, &thread->tid,
					       thread->pointer, begin, thread)
			   : -EINVAL;

	/* qemu-user, and some filters, allow only what pthread_create asks for. */
	if (tid == -EINVAL || tid == -EPERM) {
		thread->start.style &= ~THREAD_OWN_ROOT;
		tid = bare_thread_clone(flags, stack_top, &thread->tid, thread->pointer, begin,
					thread);
	}
	return tid < 0 ? (int)tid : 0;
}

int thread_start_bare(struct own_thread **joinable, struct thread_start start)
{
	struct own_thread *thread = thread_claim_entry(runtime_current, start);
	size_t page = (size_t)getpagesize(), side = roundup(libc_bare_thread_bytes(), page);
	uint64_t blocked = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS)), before;
	int err = -ENOMEM;

	if (!thread)
		return -EAGAIN;
	thread->memory = thread->memory ?: map_memory(page, side);
	if (thread->memory) {
		char *stack_top = thread->memory + page + THREAD_STACK_BYTES;

		thread->pointer = stack_top + side;
		bare_thread_prepare(thread->pointer);
		/* The new thread inherits the mask. The C library would leave two signals out. */
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, &before, sizeof(blocked));
		err = clone_into(thread, stack_top);
		syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
	}
	thread->is_starting = false;
	if (!err && joinable)
		*joinable = thread;
	else
		thread->is_held = false;
	return err;
}

void thread_join_bare(struct own_thread *thread)
{
	/* The kernel's wake at a thread's end is not a private one. */
	for (pid_t tid; (tid = thread->tid);)
		syscall(SYS_futex, &thread->tid, FUTEX_WAIT, tid, NULL);
	thread->is_held = false;
}
