#include "walker/native/debug_frame.h"

#include "walker/native/cfi.h"
#include "walker/native/elf_file.h"
#include "walker/native/go_table.h"
#include "walker/native/memory.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
	MAX_BYTES = 32 << 20,
	/* The C runtime brings a few functions that have rules. */
	FEW_FUNCTIONS = 8,
	LARGE_FUNCTION = 8192,
	COMPRESSED = 1 << 11, /* SHF_COMPRESSED */
	BY_ZLIB = 1,
};

struct __attribute__((packed)) entry_head {
	uint32_t size, cie;
	uint64_t function, function_size; /* of an FDE */
};

bool debug_frame_seems_needed(const struct module *module)
{
	const struct image *image = &module->image;
	struct cfi_index index = { 0 };

	if (image->eh_frame_hdr)
		memory_read(image->base + image->eh_frame_hdr, &index, sizeof(index));
	return index.count < FEW_FUNCTIONS + (image->text_end - image->text) / LARGE_FUNCTION;
}

/* Takes over the bytes. */
static char *expand(char *bytes, size_t *size)
{
	struct {
		uint32_t type, reserved;
		uint64_t size, alignment;
	} header = { 0 };

	if (*size > sizeof(header))
		memcpy(&header, bytes, sizeof(header));

	uLongf got = header.size;
	char *expanded = header.type == BY_ZLIB && got <= MAX_BYTES ? malloc(got + 1) : NULL;

	if (expanded && uncompress((Bytef *)expanded, &got, (Bytef *)bytes + sizeof(header),
				   *size - sizeof(header)) != Z_OK)
		got = 0;
	free(bytes);
	*size = got;
	return expanded;
}

static char *read_section(const struct elf *elf, size_t *size)
{
	const Elf64_Shdr *section = elf_unloaded_section_named(elf, ".debug_frame");
	char *bytes =
		section && section->sh_size <= MAX_BYTES ? malloc(section->sh_size + 1) : NULL;

	if (!bytes || !elf_read_at(elf, section->sh_offset, bytes, section->sh_size)) {
		free(bytes);
		return NULL;
	}
	*size = section->sh_size;
	return section->sh_flags & COMPRESSED ? expand(bytes, size) : bytes;
}

/* Makes an entry one of .eh_frame, with its address counted from the module's base. True for a
 * function that the linker has kept. */
static bool convert(struct entry_head *head, size_t at, const struct image *image)
{
	if (head->cie == UINT32_MAX) {
		head->cie = 0;
		return false;
	}
	head->cie = (uint32_t)(at + sizeof(head->size) - head->cie);
	head->function -= image->link_base;
	return head->function >= image->text && head->function < image->text_end &&
	       head->function + image->link_base > 0;
}

/* The index, room for the most entries that there may be, and the section. */
static struct cfi_index *build(const char *section, size_t size, const struct image *image)
{
	size_t start = sizeof(struct cfi_index) +
		       size / sizeof(struct entry_head) * sizeof(struct cfi_index_entry);
	struct cfi_index *index = calloc(1, start + size + sizeof(struct entry_head));

	if (!index)
		return NULL;

	struct cfi_index_entry *entries = (void *)(index + 1);
	char *copy = memcpy((char *)index + start, section, size);

	for (size_t at = 0; at + 2 * sizeof(uint32_t) <= size;) {
		struct entry_head *head = (void *)(copy + at);
		size_t whole = sizeof(head->size) + head->size;

		if (whole > size - at || head->size < sizeof(head->cie))
			break;
		if ((head->cie == UINT32_MAX || whole >= sizeof(*head)) && convert(head, at, image))
			entries[index->count++] = (struct cfi_index_entry){ (int32_t)head->function,
									    (int32_t)(start + at) };
		at += whole;
	}
	index->format = CFI_INDEX_FORMAT;
	cfi_sort_entries(entries, index->count);
	return index;
}

static struct cfi_index *build_for_go(const struct elf_file *file)
{
	const struct image *image = &file->module->image;
	struct writer rules = { 0 };
	struct go_table table;

	if (go_table_read(file, &table))
		go_table_write_rules(&table, image->link_base, &rules);
	go_table_clear(&table);

	struct cfi_index *index = rules.size && rules.size <= MAX_BYTES && !rules.err
					  ? build((char *)rules.bytes, rules.size, image)
					  : NULL;

	writer_close(&rules);
	return index;
}

void debug_frame_load(struct module *module)
{
	struct elf_file file;
	size_t size = 0;

	if (module->has_sought_debug_frame)
		return;
	module->has_sought_debug_frame = true;
	elf_file_open(module, &file);

	char *section = read_section(&file.elf, &size);
	struct cfi_index *of_go = section ? NULL : build_for_go(&file);

	elf_file_close(&file);
	if (!section && elf_file_open_debug(module, &file))
		section = read_section(&file.elf, &size);
	elf_file_close(&file);
	module->indexes.debug_frame = section ? build(section, size, &module->image) : of_go;
	if (section)
		free(of_go);
	free(section);
}
