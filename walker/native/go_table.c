/* The structures are moduledata, pcHeader and _func in Go's runtime. Only the first tells where the
 * table is in every kind of build and, from Go 1.26, where its offsets count from. */
#include "walker/native/go_table.h"

#include "platform/arch/arch.h"
#include "walker/native/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	MAX_PART_BYTES = 128 << 20,
	FUNCTION_WORDS = 5,
	/* The magic number of Go 1.18, and the one from Go 1.20 on, but for their last bit. */
	MAGIC = 0x7ffffff8,
	LONGEST_HEADER = 256,
};

enum {
	DW_CFA_ADVANCE_LOC4 = 0x04,
	DW_CFA_OFFSET_EXTENDED = 0x05,
	DW_CFA_SAME_VALUE = 0x08,
	DW_CFA_DEF_CFA = 0x0c,
	DW_CFA_DEF_CFA_OFFSET = 0x0e,
};

struct slice {
	uint64_t at, length, capacity;
};

struct module_data {
	uint64_t header;
	struct slice names, units, files, pc_values, functions, entries;
	uint64_t buckets, least_pc, most_pc, text;
};

struct header {
	uint32_t magic;
	uint8_t padding[2], quantum, pointer_size;
	uint64_t count;
};

static bool read_part(struct go_part *part, uint64_t at, uint64_t size)
{
	part->bytes = size <= MAX_PART_BYTES ? malloc(size + 1) : NULL;
	part->size = size;
	return part->bytes && memory_read(at, part->bytes, size);
}

static bool is_module_data(const struct module_data *data, const struct image *image,
			   struct header *header)
{
	return data->header - image->base < image->size &&
	       data->names.at - data->header - 1 < LONGEST_HEADER &&
	       data->text - image->base < image->text_end &&
	       memory_read(data->header, header, sizeof(*header)) && header->magic >> 1 == MAGIC &&
	       header->pointer_size == sizeof(void *) && header->count + 1 == data->entries.length;
}

bool go_table_read(const struct elf_file *file, struct go_table *table)
{
	const struct image *image = &file->module->image;
	const Elf64_Shdr *section = elf_section_named(&file->elf, ".go.module")
					    ?: elf_section_named(&file->elf, ".noptrdata");
	struct go_part variables = { 0 };
	struct module_data data;
	struct header header;
	bool is_found = false;

	*table = (struct go_table){ 0 };
	if (section && read_part(&variables, image->base + section->sh_addr - image->link_base,
				 section->sh_size))
		for (size_t at = 0; !is_found && at + sizeof(data) <= variables.size;
		     at += sizeof(void *)) {
			memcpy(&data, variables.bytes + at, sizeof(data));
			is_found = is_module_data(&data, image, &header);
		}
	free(variables.bytes);
	if (!is_found)
		return false;
	table->count = (uint32_t)MIN(header.count, data.functions.length / sizeof(uint64_t));
	table->text = (uint32_t)(data.text - image->base);
	table->quantum = header.quantum;
	return read_part(&table->names, data.names.at, data.names.length) &&
	       read_part(&table->pc_values, data.pc_values.at, data.pc_values.length) &&
	       read_part(&table->functions, data.functions.at, data.functions.length);
}

void go_table_clear(struct go_table *table)
{
	free(table->names.bytes);
	free(table->pc_values.bytes);
	free(table->functions.bytes);
}

static bool read_words(const struct go_table *table, uint64_t at, uint32_t *words, size_t count)
{
	if (at + count * sizeof(*words) > table->functions.size)
		return false;
	memcpy(words, table->functions.bytes + at, count * sizeof(*words));
	return true;
}

/* Each entry is a function's start and the place of its _func. A last one marks the end. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	uint32_t entries[3], words[FUNCTION_WORDS];

	if (!read_words(table, index * sizeof(uint64_t), entries, 3) ||
	    !read_words(table, entries[1], words, FUNCTION_WORDS))
		return false;
	*function = (struct go_function){ table->text + entries[0], entries[2] - entries[0],
					  words[1], words[4] };
	return entries[2] > entries[0] && function->name < table->names.size &&
	       function->frame_sizes < table->pc_values.size;
}

static void write_word(struct writer *out, uint32_t word)
{
	writer_put(out, &word, sizeof(word));
}

/* An entry begins with its length. */
static void end_entry(struct writer *out, size_t start)
{
	uint32_t length = (uint32_t)(out->size - start - sizeof(length));

	if (!out->err)
		memcpy(out->bytes + start, &length, sizeof(length));
}

/* With a link register, a function keeps that at the bottom of its frame. */
static void write_row(struct writer *out, uint64_t frame_size)
{
	writer_byte(out, DW_CFA_DEF_CFA_OFFSET);
	writer_varint(out, frame_size + ARCH_CALL_PUSHES);
	if (ARCH_CALL_PUSHES)
		return;
	writer_byte(out, frame_size ? DW_CFA_OFFSET_EXTENDED : DW_CFA_SAME_VALUE);
	writer_byte(out, DWARF_RETURN);
	if (frame_size)
		writer_varint(out, frame_size);
}

/* The table has pairs: a change of the frame's size, which starts at -1, and for how many
 * instructions that holds. */
static void write_rows(const struct go_table *table, const struct go_function *function,
		       struct writer *out)
{
	const uint8_t *at = table->pc_values.bytes + function->frame_sizes,
		      *end = table->pc_values.bytes + table->pc_values.size;
	uint64_t frame_size = UINT64_MAX, done = 0, change, length;

	while (done < function->size && varint_get(&at, end, &change) && change &&
	       varint_get(&at, end, &length) && out->size < MAX_PART_BYTES) {
		frame_size += (uint64_t)varint_unzigzag(change);
		write_row(out, frame_size);
		writer_byte(out, DW_CFA_ADVANCE_LOC4);
		write_word(out, (uint32_t)length * table->quantum);
		done += length * table->quantum;
	}
}

void go_table_write_rules(const struct go_table *table, uint64_t link_base, struct writer *out)
{
	/* Version 3, no augmentation, and factors of 1 for code and -1 for data. */
	const uint8_t cie[] = { 3, 0, 1, 0x7f, DWARF_RETURN, DW_CFA_DEF_CFA, DWARF_SP, 0 };
	struct go_function function;

	write_word(out, 0);
	write_word(out, UINT32_MAX);
	writer_put(out, cie, sizeof(cie));
	if (ARCH_CALL_PUSHES)
		writer_put(out,
			   (uint8_t[]){ DW_CFA_OFFSET_EXTENDED, DWARF_RETURN, ARCH_CALL_PUSHES },
			   3);
	end_entry(out, 0);
	for (uint32_t i = 0; i < table->count; i++) {
		size_t start = out->size;

		if (!go_table_function(table, i, &function) || !function.frame_sizes)
			continue;
		write_word(out, 0);
		write_word(out, 0);
		writer_put(out, (uint64_t[]){ link_base + function.start, function.size },
			   2 * sizeof(uint64_t));
		write_rows(table, &function, out);
		end_entry(out, start);
	}
}
