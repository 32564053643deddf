#include "os/sanitizers.h"

#include "base/array.h"
#include "os/descriptors.h"
#include "os/imports.h"
#include "os/libc.h"

#include <fcntl.h>
#include <gelf.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL void __lsan_disable(void);
OPTIONAL void __lsan_enable(void);
OPTIONAL void __msan_scoped_disable_interceptor_checks(void);
OPTIONAL void __msan_scoped_enable_interceptor_checks(void);
OPTIONAL void AnnotateIgnoreReadsBegin(const char *file, int line);
OPTIONAL void AnnotateIgnoreReadsEnd(const char *file, int line);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */

/* A handler may interrupt the sanitizer itself, and reads stacks that it has poisoned.
 * ThreadSanitizer takes every clone for a fork, and a checker of descriptors would take ours for
 * the host's. */
void sanitizers_prepare(void)
{
	static const char *const unwatched[] = { "memcpy", "memmove", "memset",	 "memcmp",
						 "strlen", "strcmp",  "strncmp", "clock_gettime",
						 "clone",  "close" };

	imports_bind_own(unwatched, ARRAY_COUNT(unwatched));
}

bool sanitizers_may_wrap_handlers(void)
{
	struct loaded_object program;

	return AnnotateIgnoreReadsBegin || __msan_scoped_disable_interceptor_checks ||
	       !libc_find_object((const void *)getauxval(AT_PHDR), &program) ||
	       (uintptr_t)sigaction - program.start < program.end - program.start;
}

void sanitizers_enter(void)
{
	if (__lsan_disable)
		__lsan_disable();
	if (__msan_scoped_disable_interceptor_checks)
		__msan_scoped_disable_interceptor_checks();
	if (AnnotateIgnoreReadsBegin)
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

void sanitizers_leave(void)
{
	if (AnnotateIgnoreReadsEnd)
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
	if (__msan_scoped_enable_interceptor_checks)
		__msan_scoped_enable_interceptor_checks();
	if (__lsan_enable)
		__lsan_enable();
}

static void (*_Atomic hidden_lsan_disable)(void);

/* Zero if there is none. */
static uintptr_t find_symbol(Elf *elf, const char *wanted)
{
	GElf_Shdr table;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		bool has_symbols = gelf_getshdr(section, &table) && table.sh_type == SHT_SYMTAB;
		Elf_Data *symbols = has_symbols ? elf_getdata(section, NULL) : NULL;

		for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
			if (strcmp(elf_strptr(elf, table.sh_link, symbol.st_name) ?: "", wanted) ==
			    0)
				return symbol.st_value;
	}
	return 0;
}

void sanitizers_find_hidden(void)
{
	struct loaded_image program = libc_image_holding((const void *)getauxval(AT_ENTRY));

	/* No mere allocator replaces both. */
	if (__lsan_disable || hidden_lsan_disable ||
	    libc_image_holding(malloc).segments != program.segments ||
	    libc_image_holding(pthread_join).segments != program.segments)
		return;
	elf_version(EV_CURRENT);

	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	uintptr_t offset = find_symbol(elf, "__lsan_disable");

	elf_end(elf);
	descriptors_close(&fd);
	if (offset)
		hidden_lsan_disable = (void (*)(void))(program.base + offset);
}

void sanitizers_exempt_thread(void)
{
	void (*disable)(void) = hidden_lsan_disable;

	if (disable)
		disable();
}
