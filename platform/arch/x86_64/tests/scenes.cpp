// Code that is hard to unwind, for single_step to go through an instruction at a time.
#include <algorithm>
#include <alloca.h>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <map>
#include <pthread.h>
#include <sched.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

extern "C" {

// The first call of each library function also goes through the PLT to the resolver.
void ordinary()
{
	std::map<std::string, double> numbers;
	char text[32];

	for (int i = 0; i < 3; i++) {
		snprintf(text, sizeof(text), "%g", i * 1.7);
		numbers[text] = strtod(text, nullptr);
	}
	qsort(text, 8, 1, [](const void *a, const void *b) { return *(char *)a - *(char *)b; });
}

void vdso()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	USE(time(nullptr) + sched_getcpu());
}

APART static void consume(void *bytes)
{
	USE(bytes);
}

// With arguments on the stack as well, GCC finds the CFA through r10, then by dereferencing.
APART static void realign(long size, long, long, long, long, long, long seventh)
{
	alignas(64) char aligned[64];

	consume(aligned);
	consume(alloca(size));
	consume(&seventh);
}

void realigned()
{
	realign(100, 2, 3, 4, 5, 6, 7);
	USE(0);
}

APART static void clobber_r12()
{
	__asm__ volatile("xor %%r12d, %%r12d" : : : "r12");
	consume(nullptr);
	USE(0);
}

void cfa_in_r12(void (*)());
void without_fde(void (*)());

__asm__(".text\n"
	"cfa_in_r12:\n"
	"	.cfi_startproc\n"
	"	push %r12\n"
	"	.cfi_def_cfa_offset 16\n"
	"	.cfi_offset %r12, -16\n"
	"	mov %rsp, %r12\n"
	"	.cfi_def_cfa_register %r12\n"
	"	and $-256, %rsp\n"
	"	call *%rdi\n"
	"	mov %r12, %rsp\n"
	"	.cfi_def_cfa_register %rsp\n"
	"	pop %r12\n"
	"	.cfi_def_cfa_offset 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	"without_fde:\n"
	"	push %rbp\n"
	"	mov %rsp, %rbp\n"
	"	push %r12\n"
	"	sub $40, %rsp\n"
	"	mov $3, %r12d\n"
	"	jmp 2f\n"
	"1:	movq %mm0, 8(%rsp,%r12,8)\n"
	"2:	dec %r12\n"
	"	jz 3f\n"
	"	jmp 1b\n"
	"3:	call *%rdi\n"
	"	add $40, %rsp\n"
	"	pop %r12\n"
	"	leave\n"
	"	ret\n");

void assembly()
{
	cfa_in_r12(clobber_r12);
	without_fde(clobber_r12);
	__asm__ volatile("emms");
}

void loader()
{
	void *library = dlopen("libutil.so.1", RTLD_LAZY);

	if (!library || dlclose(library) != 0)
		abort();
}

void jump()
{
	static jmp_buf back;

	if (!setjmp(back))
		cfa_in_r12([] { longjmp(back, 1); });
}

void spawn()
{
	alignas(16) static char stack[1 << 16];
	pid_t child = clone([](void *) { return 0; }, stack + sizeof(stack),
			    CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr);

	waitpid(child, nullptr, 0);
}

struct Guard {
	int *count;

	~Guard()
	{
		++*count;
	}
};

APART static void throw_through(int depth, int *count)
{
	Guard guard{ count };

	if (depth == 0)
		throw 1;
	// A frame that is found through rbp.
	consume(alloca(depth));
	throw_through(depth - 1, count);
}

void exception()
{
	int count = 0;

	try {
		try {
			throw_through(1, &count);
		} catch (...) {
			throw;
		}
	} catch (int) {
	}
}

// For cancelling_host.
void *exit_thread(void *count)
{
	Guard guard{ static_cast<int *>(count) };

	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		consume(count);
	pthread_exit(nullptr);
}
}
