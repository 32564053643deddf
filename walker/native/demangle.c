#include "walker/native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

struct output {
	char *name;
	size_t size, length;
	jmp_buf full;
};

/* Back references let a short symbol stand for gigabytes, so a full buffer ends the work. */
static void append(const char *text, size_t length, void *argument)
{
	struct output *output = argument;
	size_t room = output->size - 1 - output->length, taken = length < room ? length : room;

	memcpy(output->name + output->length, text, taken);
	output->length += taken;
	output->name[output->length] = '\0';
	if (taken < length)
		longjmp(output->full, 1);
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

/* libiberty keeps its work on the stack, and bounds it by refusing symbols over about 1,000 bytes.
 * Rust goes first, because its older symbols are also valid C++. */
void demangle(const char *symbol, char *name, size_t size)
{
	struct output output = { .name = name, .size = size };

	if (setjmp(output.full))
		return;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, &output))
		return;
	output.length = 0;
	if (cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, &output))
		return;
	snprintf(name, size, "%s", symbol);
	drop_clone_suffix(name);
}
