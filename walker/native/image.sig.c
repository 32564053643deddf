#include "walker/native/image.h"

#include "platform/base/hash.h"
#include "walker/native/reader.h"

#include <elf.h>

enum {
	MAX_SEGMENTS = 256
};

static uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) & ~(unit - 1);
}

/* Code lies in the first 4 GiB; huge data may follow it. */
static uint32_t offset_of(const struct image *image, uint64_t link_address)
{
	uint64_t offset = link_address - image->link_base;

	return offset < UINT32_MAX ? (uint32_t)offset : UINT32_MAX;
}

bool image_hash(struct guard *guard, uintptr_t address, size_t size, uint64_t *hash)
{
	*hash = size;
	for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
		uint64_t word = 0;

		if (!guard_copy(guard, &word, address + done, size - done < 8 ? size - done : 8))
			return false;
		*hash = hash_word(*hash, word);
	}
	return true;
}

static void find_build_id(struct guard *guard, const Elf64_Phdr *segment, struct image *image)
{
	uint64_t at = offset_of(image, segment->p_vaddr), end = at + (uint32_t)segment->p_filesz;
	uint64_t unit = segment->p_align == 8 ? 8 : 4;
	struct {
		Elf64_Nhdr header;
		uint32_t name;
	} note;

	for (int i = 0; i < IMAGE_MAX_NOTES && at + sizeof(note) <= end; i++) {
		if (!guard_copy(guard, &note, image->base + at, sizeof(note)))
			return;
		at = round_up(at + sizeof(note.header) + note.header.n_namesz, unit);
		if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == 4 &&
		    note.name == ('G' | 'N' << 8 | 'U' << 16) && note.header.n_descsz > 0 &&
		    note.header.n_descsz <= IMAGE_MAX_BUILD_ID) {
			image->has_build_id = true;
			image->identity = (uint32_t)at;
			image->identity_size = note.header.n_descsz;
			return;
		}
		at = round_up(at + note.header.n_descsz, unit);
	}
}

static void add_loaded_segment(const Elf64_Phdr *segment, struct image *image)
{
	if (image->size == 0) {
		image->link_base = segment->p_vaddr - segment->p_offset;
		if (!image->has_build_id)
			image->identity_size = segment->p_filesz < ARCH_PAGE
						       ? (uint32_t)segment->p_filesz
						       : ARCH_PAGE;
	}
	image->size = offset_of(image, round_up(segment->p_vaddr + segment->p_memsz, ARCH_PAGE));
	if (!(segment->p_flags & PF_X))
		return;
	if (image->text_end == 0) {
		image->text = offset_of(image, segment->p_vaddr) & -ARCH_PAGE;
		image->text_file_offset = (uint32_t)segment->p_offset & -ARCH_PAGE;
	}
	image->text_end = image->size;
}

/* Linkers put the first PT_LOAD, which fixes link_base, before the other kinds read here. */
static bool read_segments(struct guard *guard, struct image *image)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (!guard_copy(guard, &header, image->base, sizeof(header)) ||
	    header.e_ident[EI_MAG0] != ELFMAG0 || header.e_ident[EI_MAG1] != ELFMAG1 ||
	    header.e_phentsize != sizeof(segment) || header.e_phnum > MAX_SEGMENTS)
		return false;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (!guard_copy(guard, &segment, image->base + header.e_phoff + i * sizeof(segment),
				sizeof(segment)))
			return false;
		if (segment.p_type == PT_LOAD)
			add_loaded_segment(&segment, image);
		else if (segment.p_type == PT_NOTE && !image->has_build_id)
			find_build_id(guard, &segment, image);
		else if (segment.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr = offset_of(image, segment.p_vaddr);
		else if (segment.p_type == PT_DYNAMIC)
			image->dynamic = offset_of(image, segment.p_vaddr);
	}
	return image->size > 0;
}

bool image_describe(struct guard *guard, uintptr_t base, uintptr_t path, struct image *image)
{
	struct reader name = reader_at(guard, path, IMAGE_MAX_PATH);

	*image = (struct image){ .base = base };
	if (!read_segments(guard, image) ||
	    !image_hash(guard, base + image->identity, image->identity_size, &image->identity_hash))
		return false;
	while (reader_byte(&name))
		image->path_size++;
	if (!image_hash(guard, path, image->path_size, &image->fingerprint))
		return false;
	image->fingerprint = hash_word(image->fingerprint, image->identity_hash) | 1;
	return true;
}
