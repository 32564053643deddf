#include "platform/arch/bare_thread.h"

/* The guards are global here, and a thread's block lies at a fixed distance from its pointer. */
void bare_thread_prepare(void *pointer)
{
	(void)pointer;
}

__asm__(".pushsection .text\n"
	".balign 4; .globl bare_thread_clone; .hidden bare_thread_clone\n"
	".type bare_thread_clone, %function\n"
	"bare_thread_clone: .cfi_startproc\n"
	"	stp x4, x5, [x1, -16]!\n"
	"	mov x4, x2\n"
	"	mov x8, 220; svc 0\n" /* clone */
	"	cbz x0, 1f\n"
	"	ret\n"
	"1:	.cfi_undefined x30\n"
	"	mov x29, 0; ldp x1, x0, [sp], 16\n"
	"	blr x1\n"
	"	mov x0, 0; mov x8, 93; svc 0\n" /* exit */
	".cfi_endproc; .size bare_thread_clone, . - bare_thread_clone\n"
	".popsection");
