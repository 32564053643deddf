#include "platform/arch/stack.h"

__asm__(".pushsection .text\n"
	".globl stack_call; .hidden stack_call; .type stack_call, @function\n"
	"stack_call: .cfi_startproc\n"
	"	push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"	mov %rsi, %rsp\n"
	"	call *%rdi\n"
	"	leave; .cfi_def_cfa %rsp, 8\n"
	"	ret\n"
	".cfi_endproc; .size stack_call, . - stack_call\n"
	".popsection");
