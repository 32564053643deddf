#include "walker/guard.h"
#include "walker/guard_trap.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

_Atomic bool guard_trapping;
struct sigaction guard_chained[2];

/* Its first instruction may fault; guard_on_fault resumes it at guard_try_failed. */
struct loaded {
	uintptr_t value, ok;
};
__attribute__((visibility("hidden"))) struct loaded guard_try(uintptr_t address);
__attribute__((visibility("hidden"))) extern const char guard_try_failed[];

__asm__(".text\n"
	".globl guard_try\n"
	".hidden guard_try\n"
	".type guard_try, @function\n"
	"guard_try:\n"
	".cfi_startproc\n"
	"	movq (%rdi), %rax\n"
	"	movl $1, %edx\n"
	"	ret\n"
	".cfi_endproc\n"
	".size guard_try, . - guard_try\n"
	"guard_try_failed:\n"
	"	xorl %edx, %edx\n"
	"	ret\n");

void guard_allow_trap(struct guard *guard, const sigset_t *blocked)
{
	const uint64_t faults = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1);
	uint64_t mask;

	memcpy(&mask, blocked, sizeof(mask));
	/* A fault whose signal is blocked is fatal. Relaxed: either way of reading is right. */
	guard->trapping =
		!(mask & faults) && atomic_load_explicit(&guard_trapping, memory_order_relaxed);
}

/* The kernel copies the new mask before it looks at `how`, so EINVAL means readable. */
static bool page_is_readable(struct guard *guard, uintptr_t address)
{
	uintptr_t page = address & ~(uintptr_t)(PAGE - 1);
	uintptr_t *known = &guard->probed[page / PAGE % 4];

	if (*known == page)
		return true;
	if (syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == 0 || errno != EINVAL)
		return false;
	*known = page;
	return true;
}

bool guard_load_slow(struct guard *guard, uintptr_t address, uintptr_t *value)
{
	/* Outside user space nothing needs trying. */
	if (address < PAGE || address >> 56)
		return false;
	if (!guard->trapping &&
	    !(page_is_readable(guard, address) && page_is_readable(guard, address + 7)))
		return false;

	struct loaded loaded = guard_try(address);

	*value = loaded.value;
	return loaded.ok;
}

/* Whole aligned words, so that nothing past the range's last page is touched. */
bool guard_copy(struct guard *guard, void *to, uintptr_t from, size_t size)
{
	unsigned char *out = to;

	while (size > 0) {
		uintptr_t word, skip = from % 8;
		size_t count = 8 - skip < size ? 8 - skip : size;

		if (!guard_load(guard, from - skip, &word))
			return false;
		if (count == 8)
			memcpy(out, &word, 8);
		else
			for (size_t i = 0; i < count; i++)
				out[i] = (unsigned char)(word >> 8 * (skip + i));
		out += count;
		from += count;
		size -= count;
	}
	return true;
}

void guard_on_fault(int signo, siginfo_t *info, void *context)
{
	greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	if (*pc == (greg_t)guard_try && info->si_code > 0)
		*pc = (greg_t)guard_try_failed;
	else
		guard_chained[signo == SIGBUS].sa_sigaction(signo, info, context);
}
