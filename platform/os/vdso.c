#include "platform/os/vdso.h"

#include "platform/os/dynamic.h"

#include <sys/auxv.h>

vdso_clock_fn *vdso_find_clock(void)
{
	uintptr_t base = getauxval(AT_SYSINFO_EHDR), section = 0;
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)base;
	struct guard guard = { 0 };
	Elf64_Sym symbol;

	for (size_t i = 0; header && i < header->e_phnum; i++) {
		const Elf64_Phdr *segment = (const Elf64_Phdr *)(base + header->e_phoff) + i;

		/* On old kernels it is linked for another address. */
		if (segment->p_type == PT_DYNAMIC && segment->p_vaddr == segment->p_offset)
			section = base + segment->p_offset;
	}
	if (!section)
		return NULL;

	struct dynamic vdso = dynamic_read(&guard, base, section);

	return dynamic_find(&guard, &vdso, ARCH_VDSO_CLOCK, 0, &symbol)
		       ? (vdso_clock_fn *)(base + symbol.st_value)
		       : NULL;
}
