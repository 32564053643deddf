#include "sampler/slow_fork.h"

#include "platform/os/libc.h"
#include "sampler/shared.h"

#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	MAX_FORKING = 64
};

/* A host may fork in a signal handler, so there is no lock and no allocation. */
static struct forking {
	void *_Atomic thread;
	uint64_t blocked; /* by us */
} forking[MAX_FORKING];

static struct forking *claim(void *was)
{
	for (struct forking *each = forking; each < forking + MAX_FORKING; each++) {
		void *expected = was;

		if (atomic_compare_exchange_strong(&each->thread, &expected,
						   __builtin_thread_pointer()))
			return each;
	}
	return NULL;
}

/* sigprocmask would leave out the second signal. */
static void block(void)
{
	int signal = sampler_shared.signal;
	struct forking *own = signal ? claim(NULL) : NULL;
	uint64_t before = UINT64_MAX;

	if (!own)
		return;

	uint64_t ours = UINT64_C(1) << (signal - 1) | UINT64_C(1) << (LIBC_UNBLOCKABLE_SIGNAL - 1);

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &ours, &before, sizeof(ours));
	own->blocked = ours & ~before;
}

static void unblock(void)
{
	struct forking *own = claim(__builtin_thread_pointer());

	if (!own)
		return;

	uint64_t blocked = own->blocked;

	own->thread = NULL;
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &blocked, NULL, sizeof(blocked));
}

static void unblock_in_child(void)
{
	unblock();
	memset(forking, 0, sizeof(forking));
}

int slow_fork_protect(void)
{
	struct utsname kernel;

	if (uname(&kernel) != 0 || strverscmp(kernel.release, "4.19") >= 0)
		return 0;
	return libc_on_fork(block, unblock, unblock_in_child);
}
