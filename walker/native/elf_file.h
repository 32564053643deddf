/* elf_file.h - opens the very file that a module was loaded from. Context: the consumer.
 *
 * A file is read, never mapped, so that truncation cannot fault, and stays open only for a call. */
#pragma once

#include "platform/os/elf.h"
#include "walker/native/modules.h"

struct elf_file {
	const struct module *module;
	int fd;		/* negative: the file is gone, and the loaded image stands in for it */
	struct elf elf; /* empty with it */
	char *path;
};

/* False if there is neither the file nor the image. Close it in either case. */
bool elf_file_open(struct module *module, struct elf_file *file);
/* Opens the separate debug file with the module's build id. Close it in either case. */
bool elf_file_open_debug(const struct module *module, struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* Changes when the file does. Zero for a descriptor that is not open. */
uint64_t elf_file_stamp(int fd);

/* Reads what is loaded at an offset from the module's base. */
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size);

/* Finds the function around `offset` in .eh_frame, which survives stripping. */
bool elf_file_function(const struct elf_file *file, uint32_t offset,
		       struct stripped_function *function);
