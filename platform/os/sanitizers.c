#include "platform/os/sanitizers.h"

#include "platform/os/descriptors.h"
#include "platform/os/elf.h"
#include "platform/os/interpose.h"
#include "platform/os/libc.h"

#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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

bool sanitizers_may_wrap_handlers(void)
{
	struct loaded_object program = objects_program();

	return AnnotateIgnoreReadsBegin || __msan_scoped_disable_interceptor_checks ||
	       (uintptr_t)libc_outer_sigaction - program.start < program.end - program.start;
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
static uintptr_t find_symbol(const struct elf *elf, const char *wanted)
{
	const Elf64_Shdr *table = elf_section_of_type(elf, SHT_SYMTAB);
	const Elf64_Shdr *strings = table ? elf_section(elf, table->sh_link) : NULL;
	size_t size = (size_t)lseek(elf->fd, 0, SEEK_END), length = strlen(wanted) + 1;
	char *file = strings ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, elf->fd, 0) : MAP_FAILED;
	uintptr_t found = 0;
	Elf64_Sym symbol;

	if (file == MAP_FAILED)
		return 0;
	for (size_t at = table->sh_offset;
	     !found && at - table->sh_offset < table->sh_size && at < size - sizeof(symbol);
	     at += sizeof(symbol)) {
		memcpy(&symbol, file + at, sizeof(symbol));

		size_t name = strings->sh_offset + symbol.st_name;

		if (name < size - length && memcmp(file + name, wanted, length) == 0)
			found = symbol.st_value;
	}
	munmap(file, size);
	return found;
}

void sanitizers_find_hidden(void)
{
	struct loaded_image program = objects_image_holding((const void *)objects_program().start);

	/* No mere allocator replaces both. */
	if (__lsan_disable || hidden_lsan_disable || !interpose_is_in_program("malloc") ||
	    !interpose_is_in_program("pthread_join"))
		return;

	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct elf elf;
	uintptr_t offset = elf_read_headers(&elf, fd) ? find_symbol(&elf, "__lsan_disable") : 0;

	elf_forget(&elf);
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
