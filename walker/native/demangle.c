#include "walker/native/demangle.h"

#include "platform/arch/stack.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* libiberty recurses, by up to 400 bytes for each of a symbol's, and the caller may be a host's
 * thread with a small stack. So it runs on a stack of its own, of which little is ever touched. */
enum {
	STACK_BYTES = 1024 * DEMANGLE_MAX_SYMBOL
};

static struct job {
	const char *symbol;
	char *name;
	size_t size, length;
	bool succeeded;
} job;

static jmp_buf when_full;

/* Back references let a short symbol stand for gigabytes, so a full buffer ends the work. */
static void append(const char *text, size_t length, void *unused)
{
	size_t room = job.size - 1 - job.length, taken = length < room ? length : room;

	(void)unused;
	memcpy(job.name + job.length, text, taken);
	job.length += taken;
	job.name[job.length] = '\0';
	if (taken < length) {
		job.succeeded = true;
		_longjmp(when_full, 1);
	}
}

/* Rust goes first, because its older symbols are also valid C++. */
static void work(void *unused)
{
	(void)unused;
	if (_setjmp(when_full))
		return;
	job.succeeded = rust_demangle_callback(job.symbol, DMGL_NO_OPTS, append, NULL);
	job.length = 0;
	if (!job.succeeded)
		job.succeeded =
			cplus_demangle_v3_callback(job.symbol, DMGL_NO_RECURSE_LIMIT, append, NULL);
}

static void work_on_own_stack(void)
{
	static void *stack = MAP_FAILED;

	if (stack == MAP_FAILED) {
		stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
		madvise(stack, STACK_BYTES, MADV_NOHUGEPAGE);
	}
	if (stack != MAP_FAILED)
		stack_call(work, NULL, (char *)stack + STACK_BYTES);
}

/* "work.cold" and "work.constprop.0" are parts and copies of "work". */
static void drop_clone_suffix(char *name)
{
	static const char *const suffixes[] = { ".cold",  ".constprop.", ".isra.",
						".llvm.", ".lto_priv.",	 ".part." };

	for (size_t i = 0; i < sizeof(suffixes) / sizeof(suffixes[0]); i++) {
		char *suffix = strstr(name, suffixes[i]);

		if (suffix && suffix > name)
			*suffix = '\0';
	}
}

void demangle(const char *symbol, char *name, size_t size)
{
	job = (struct job){ .symbol = symbol, .name = name, .size = size };
	if (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R') &&
	    strlen(symbol) < DEMANGLE_MAX_SYMBOL)
		work_on_own_stack();
	if (!job.succeeded) {
		snprintf(name, size, "%s", symbol);
		drop_clone_suffix(name);
	}
}

void demangle_add_source(char *name, size_t size, const char *path)
{
	size_t length = strlen(name);

	snprintf(name + length, size - length, " (%s)", basename(path));
}
