#include "walker/native/missing.h"

#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "walker/native/cfi.h"
#include "walker/native/elf_file.h"
#include "walker/native/inferred.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_EH_FRAME_BYTES = 256 << 20,
	SMALLEST_FDE = 16,
};

/* Takes every function's address to have the usual encoding. A walk reads the FDE properly, and
 * refuses one that does not hold its pc. */
static uint32_t list_fdes(const char *bytes, size_t size, uint32_t offset,
			  struct cfi_index_entry *entries)
{
	struct {
		uint32_t size, cie, function;
	} head;
	uint32_t count = 0;

	for (size_t at = 0; at + SMALLEST_FDE <= size; at += sizeof(head.size) + head.size) {
		memcpy(&head, bytes + at, sizeof(head));
		if (head.size < SMALLEST_FDE - sizeof(head.size))
			break;
		if (head.cie)
			entries[count++] = (struct cfi_index_entry){
				.function = (int32_t)(offset + at + 8 + head.function),
				.fde = (int32_t)(offset + at)
			};
	}
	cfi_sort_entries(entries, count);
	return count;
}

static struct cfi_index *index_section(const struct elf_file *file, const Elf64_Shdr *section)
{
	size_t size = section->sh_size;
	uint32_t offset = (uint32_t)(section->sh_addr - file->module->image.link_base);
	char *bytes = size <= MAX_EH_FRAME_BYTES ? malloc(size) : NULL;
	struct cfi_index *index =
		bytes && elf_read_at(&file->elf, section->sh_offset, bytes, size)
			? malloc(sizeof(*index) +
				 size / SMALLEST_FDE * sizeof(struct cfi_index_entry))
			: NULL;

	if (index)
		*index = (struct cfi_index){ .format = CFI_INDEX_FORMAT,
					     .count = list_fdes(bytes, size, offset,
								(void *)(index + 1)) };
	free(bytes);
	return index;
}

struct cfi_index *missing_index(struct module *module)
{
	struct elf_file file;

	elf_file_open(module, &file);

	const Elf64_Shdr *section = elf_section_named(&file.elf, ".eh_frame");
	struct cfi_index *index = section ? index_section(&file, section) : NULL;

	elf_file_close(&file);
	return index;
}

/* Only its code section will do: a segment may hold data too. */
static void infer_rules_of(struct module *libc)
{
	static struct inferred_table table;
	const struct image *image = &libc->image;
	struct elf_file file;

	elf_file_open(libc, &file);

	const Elf64_Shdr *text = elf_section_named(&file.elf, ".text");
	uint64_t start = text ? text->sh_addr - image->link_base : 0;

	if (text && start >= image->text && start < image->text_end &&
	    text->sh_size <= image->text_end - start &&
	    inferred_build((const uint8_t *)(image->base + start), text->sh_size, &table))
		inferred_table = &table;
	elf_file_close(&file);
}

void missing_infer_libc(void)
{
	struct module *libc = modules_resident_at(objects_holding(libc_address()).start);
	struct row row;

	if (libc && !inferred_table &&
	    (!libc->image.eh_frame_hdr ||
	     cfi_find_row(&(struct guard){ 0 }, libc->image.base + libc->image.eh_frame_hdr,
			  (uintptr_t)libc_address(), &row) == CFI_NOT_COVERED))
		infer_rules_of(libc);
}
