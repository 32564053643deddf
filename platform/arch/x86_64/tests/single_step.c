/* Runs functions of a library an instruction at a time, and walks the stack at each.
 *
 * The truth is a shadow stack, kept by watching the calls. Each function runs three times: with
 * empty tables, with its modules known, and with their rules known too.
 *
 *   single_step LIBRARY [+]FUNCTION...     + also compares with libunwind's own walk */
#include "tests/unit/native_walk.h"
#include "walker/native/libunwind.h"
#include "walker/tables.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	TRAP_FLAG = 0x100,
	MAX_INSTRUCTION_BYTES = 15,
	MAX_KEPT_WALKS = 4096,
	MAX_SHOWN = 20,
};

static struct {
	__typeof__(unw_init_local2) *init_local2;
	__typeof__(unw_step) *step;
	__typeof__(unw_get_reg) *get_reg;
} oracle;

static struct run {
	bool use_oracle, finished;
	pid_t pid;
	uintptr_t last_pc, last_sp;
	struct frame calls[MAX_FRAMES]; /* the callers, outermost first */
	size_t depth, kept_count;
	unsigned long points, broken, wrong, skipping, compared, unequal, decoded;
	uintptr_t faults[MAX_SHOWN];
} run;

static struct walk walk, kept[MAX_KEPT_WALKS];

static void watch_calls(uintptr_t pc, uintptr_t sp)
{
	uintptr_t top = *(const uintptr_t *)sp;

	/* A call is over once control has left it, which longjmp does after moving the stack. */
	while (pc - run.last_pc > 3 && run.depth > 0 && run.calls[run.depth - 1].sp <= sp)
		run.depth--;
	if (sp == run.last_sp - 8 && top - run.last_pc <= MAX_INSTRUCTION_BYTES && pc != top)
		run.calls[run.depth++] = (struct frame){ .pc = top, .sp = run.last_sp };
	run.last_pc = pc;
	run.last_sp = sp;
}

/* Whether each caller that was found is the true one. Once, a frame may skip to a true frame
 * further up, at another of its instructions: so it is when longjmp or an exception is about to
 * land. */
static bool walk_is_true(void)
{
	size_t depth = run.depth;
	bool skipped = false;

	for (size_t i = 1; i < walk.depth && depth > 0; i++, depth--) {
		const struct frame *found = &walk.frames[i];

		if (found->pc == run.calls[depth - 1].pc && found->sp == run.calls[depth - 1].sp)
			continue;
		while (depth > 1 && run.calls[depth - 1].sp < found->sp)
			depth--;
		if (skipped || found->sp != run.calls[depth - 1].sp)
			return false;
		skipped = true;
	}
	run.skipping += skipped;
	return walk.end != NATIVE_ROOT || depth == 0;
}

static bool equals_libunwind(ucontext_t *context)
{
	unw_cursor_t cursor;
	unw_word_t pc, sp;

	oracle.init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
	for (size_t i = 0; i < walk.depth; i++)
		if (oracle.get_reg(&cursor, UNW_REG_IP, &pc) ||
		    oracle.get_reg(&cursor, UNW_REG_SP, &sp) || pc != walk.frames[i].pc ||
		    sp != walk.frames[i].sp || (oracle.step(&cursor) > 0) != (i + 1 < walk.depth))
			return false;
	return true;
}

static void count_fault(unsigned long *count, uintptr_t pc)
{
	run.faults[(run.broken + run.wrong + run.unequal) % MAX_SHOWN] = pc;
	++*count;
}

static void on_trap(int signo, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;
	greg_t *registers = context->uc_mcontext.gregs;
	uintptr_t pc = (uintptr_t)registers[REG_RIP];
	bool in_child = getpid() != run.pid;

	(void)signo, (void)info;
	if (run.finished) {
		registers[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	if (!in_child)
		watch_calls(pc, (uintptr_t)registers[REG_RSP]);
	walk_from(context, &walk);
	run.points++;
	if (run.use_oracle) {
		run.compared++;
		if (!equals_libunwind(context))
			count_fault(&run.unequal, pc);
	}
	if (in_child ? walk.depth > 2 : !walk_is_true())
		count_fault(&run.wrong, pc);
	else if (walk.end != NATIVE_ROOT)
		count_fault(&run.broken, pc);
	/* Anything beyond a word for each frame is a note, of what the tables lacked. */
	if (walk.word_count > walk.depth && run.decoded++ % 4 == 0)
		kept[run.kept_count++ % MAX_KEPT_WALKS] = walk;
}

__attribute__((noinline)) static void step_through(void (*function)(void))
{
	__asm__ volatile("pushfq\n.cfi_adjust_cfa_offset 8\n"
			 "orq %0, (%%rsp)\n"
			 "popfq\n.cfi_adjust_cfa_offset -8\n"
			 "nop"
			 :
			 : "i"(TRAP_FLAG)
			 : "memory");
	function();
	*(volatile bool *)&run.finished = true;
}

static void report(const char *name, int pass)
{
	printf("%s pass=%d points=%lu broken=%lu wrong=%lu skipping=%lu compared=%lu unequal=%lu "
	       "decoded=%lu\n",
	       name, pass, run.points, run.broken, run.wrong, run.skipping, run.compared,
	       run.unequal, run.decoded);
	for (size_t i = 0; i < MAX_SHOWN && run.faults[i]; i++) {
		Dl_info place = { .dli_fname = "?" };

		dladdr((void *)run.faults[i], &place);
		fprintf(stderr, "%s: at %s+%#lx\n", name, place.dli_fname,
			run.faults[i] - (uintptr_t)place.dli_fbase);
	}
}

static void *need(void *loaded)
{
	if (!loaded) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	return loaded;
}

static struct walker_tables tables;

int main(int argc, char **argv)
{
	void *library = need(dlopen(argv[1], RTLD_LAZY));
	void *libunwind = need(dlopen("libunwind.so.8", RTLD_NOW));
	struct native_frame frames[MAX_FRAMES];

	oracle.init_local2 = need(dlsym(libunwind, "_ULx86_64_init_local2"));
	oracle.step = need(dlsym(libunwind, "_ULx86_64_step"));
	oracle.get_reg = need(dlsym(libunwind, "_ULx86_64_get_reg"));
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	walker_tables_use(&tables, NULL);
	if (!libunwind_load() || native_start() != 0)
		return 1;
	for (int i = 2; i < argc; i++) {
		const char *name = argv[i] + (argv[i][0] == '+');

		for (int pass = 1; pass <= 3; pass++) {
			run = (struct run){ .use_oracle = name != argv[i], .pid = getpid() };
			step_through(need(dlsym(library, name)));
			report(name, pass);
			for (size_t j = 0; j < run.kept_count && j < MAX_KEPT_WALKS; j++)
				walk_read(&kept[j], frames);
		}
	}
	return 0;
}
