#include "platform/arch/bare_thread.h"

#include <stdint.h>

/* Words from the thread pointer: tcbhead_t in glibc's sysdeps/x86_64/nptl/tls.h. */
enum {
	TCB = 0,
	SELF = 2,
	STACK_GUARD = 5,
	POINTER_GUARD = 6,
	SHADOW_STACK_FEATURES = 9,
};

void bare_thread_prepare(void *pointer)
{
	const uintptr_t *own = __builtin_thread_pointer();
	uintptr_t *words = pointer;

	words[TCB] = words[SELF] = (uintptr_t)pointer;
	words[STACK_GUARD] = own[STACK_GUARD];
	words[POINTER_GUARD] = own[POINTER_GUARD];
	words[SHADOW_STACK_FEATURES] = own[SHADOW_STACK_FEATURES];
}

__asm__(".pushsection .text\n"
	".globl bare_thread_clone; .hidden bare_thread_clone; .type bare_thread_clone, @function\n"
	"bare_thread_clone: .cfi_startproc\n"
	"	sub $16, %rsi; mov %r8, (%rsi); mov %r9, 8(%rsi)\n"
	"	mov %rdx, %r10; mov %rcx, %r8\n"
	"	mov $56, %eax; syscall\n" /* clone */
	"	test %rax, %rax; jz 1f\n"
	"	ret\n"
	"1:	.cfi_undefined %rip\n"
	"	xor %ebp, %ebp; pop %rax; pop %rdi\n"
	"	call *%rax\n"
	"	xor %edi, %edi; mov $60, %eax; syscall\n" /* exit */
	".cfi_endproc; .size bare_thread_clone, . - bare_thread_clone\n"
	".popsection");
