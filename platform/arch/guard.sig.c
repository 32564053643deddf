#include "platform/arch/guard.h"
#include "platform/arch/guard_trap.h"
#include "platform/arch/hot.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

_Atomic bool guard_trapping;
struct sigaction guard_chained[2];

EVERY_SAMPLE void guard_prefetch(void)
{
	__builtin_prefetch(&guard_trapping);
}

EVERY_SAMPLE void guard_allow_trap(struct guard *guard, const sigset_t *blocked)
{
	/* A fault whose signal is blocked is fatal. Relaxed: either way of reading is right. */
	if (!guard_blocks_faults(blocked) &&
	    atomic_load_explicit(&guard_trapping, memory_order_relaxed))
		guard->trapped = GUARD_ANYWHERE;
}

struct guard guard_for_other_thread(struct guard_copies *copies)
{
	static const sigset_t none_blocked;
	struct guard guard = { .copies = copies };

	memset(copies->at, 0, sizeof(copies->at));
	guard_allow_trap(&guard, &none_blocked);
	return guard;
}

/* The kernel copies the new mask before it looks at `how`, so EINVAL means readable. */
static bool page_is_readable(struct guard *guard, uintptr_t address)
{
	uintptr_t page = address & ~(uintptr_t)(ARCH_PAGE - 1);
	uintptr_t *known = &guard->probed[page / ARCH_PAGE % 4];

	if (*known == page)
		return true;
	if (syscall(SYS_rt_sigprocmask, -1, page, NULL, sizeof(uint64_t)) == 0 || errno != EINVAL)
		return false;
	*known = page;
	return true;
}

static const unsigned char *copy_of_byte(struct guard_copies *copies, uintptr_t address)
{
	uintptr_t start = address - address % GUARD_BLOCK;
	size_t index = start / GUARD_BLOCK % GUARD_BLOCKS;
	struct iovec local = { copies->bytes[index], GUARD_BLOCK },
		     remote = { (void *)start, GUARD_BLOCK };

	if (copies->at[index] != start) {
		/* Not by the process's id: its first thread may have ended. */
		long tid = copies->remote && start != copies->own_block ? copies->remote
									: syscall(SYS_gettid);
		long size = syscall(SYS_process_vm_readv, tid, &local, 1, &remote, 1, 0);

		copies->at[index] = size == GUARD_BLOCK ? start : 0;
	}
	return copies->at[index] ? &copies->bytes[index][address - start] : NULL;
}

__attribute__((noinline)) static struct guard_word read_copy(struct guard_copies *copies,
							     uintptr_t address)
{
	struct guard_word word = { 0 };
	uintptr_t within = address - copies->stack_at;

	/* What lay just below a copied stack has changed since. */
	if (copies->stack && within + ARCH_PAGE < copies->stack_size + ARCH_PAGE) {
		word.failed = within > copies->stack_size - sizeof(word.value);
		if (!word.failed)
			memcpy(&word.value, copies->stack + within, sizeof(word.value));
		return word;
	}
	if (copies->may_trap && address - ARCH_PAGE < GUARD_ANYWHERE)
		return guard_try(address);
	for (unsigned i = 0; i < sizeof(word.value); i++) {
		const unsigned char *byte = copy_of_byte(copies, address + i);

		if (!byte)
			return (struct guard_word){ .failed = true };
		word.value |= (uintptr_t)*byte << 8 * i;
	}
	return word;
}

struct guard_word guard_probe_and_try(struct guard *guard, uintptr_t address)
{
	if (guard->copies)
		return read_copy(guard->copies, address);

	bool on_stack =
		address >= guard->stack_low && address < guard->stack_high && address % 8 == 0;

	if (on_stack || (address - ARCH_PAGE < GUARD_ANYWHERE && page_is_readable(guard, address) &&
			 page_is_readable(guard, address + 7)))
		return guard_try(address);
	return (struct guard_word){ .failed = true };
}

/* Whole aligned words, so that nothing past the range's last page is touched. */
EVERY_SAMPLE bool guard_copy(struct guard *guard, void *to, uintptr_t from, size_t size)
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

static bool is_guard_try(uintptr_t pc)
{
	/* The linker's bounds of this library's code. */
	__attribute__((visibility("hidden"))) extern const char __ehdr_start[], __etext[];
	uint32_t instruction;

	if (pc < (uintptr_t)__ehdr_start || pc > (uintptr_t)__etext - sizeof(instruction))
		return false;
	memcpy(&instruction, (const void *)pc, sizeof(instruction));
	return instruction == GUARDED_LOAD_INSTRUCTION;
}

void guard_on_fault(int signo, siginfo_t *info, void *context)
{
	if (info->si_code > 0 && is_guard_try(frame_interrupted(context).pc))
		guard_fail_try(context);
	else
		guard_chained[signo == SIGBUS].sa_sigaction(signo, info, context);
}
