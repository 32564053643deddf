#include "walker/native/elf_file.h"

#include "platform/base/hash.h"
#include "platform/os/proc.h"
#include "walker/native/cfi.h"
#include "walker/native/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

void elf_file_close(struct elf_file *file)
{
	elf_forget(&file->elf);
	if (file->fd >= 0)
		close(file->fd);
	free(file->path);
	file->fd = -1;
	file->path = NULL;
}

uint64_t elf_file_stamp(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return 0;

	uint64_t facts[] = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
			     (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec };

	return hash_bytes(0, facts, sizeof(facts));
}

/* Non-blocking: by now the path may name a FIFO. */
static bool open_path(struct elf_file *file, const char *path)
{
	struct stat status;

	elf_file_close(file);
	file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return file->fd >= 0 && fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) &&
	       (file->path = strdup(path)) && elf_read_headers(&file->elf, file->fd) &&
	       file->elf.header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *to, size_t size)
{
	const struct image *image = &file->module->image;

	if (file->fd < 0)
		return memory_read(image->base + offset, to, size);
	for (size_t i = 0; i < file->elf.segment_count; i++) {
		const Elf64_Phdr *segment = &file->elf.segments[i];
		uint64_t within = image->link_base + offset - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz)
			return elf_read_at(&file->elf, segment->p_offset + within, to, size);
	}
	return false;
}

static bool open_if_same(struct elf_file *file, const char *path)
{
	const struct image *image = &file->module->image;
	char identity[MEMORY_MAX_IDENTITY];

	return open_path(file, path) &&
	       elf_file_read(file, image->identity, identity, image->identity_size) &&
	       memory_is_identity(image, identity);
}

/* The kernel knows a mapped file's name after a rename, and lets root open it after an unlink. */
static bool open_mapped(struct elf_file *file)
{
	char path[PATH_MAX];
	struct proc_path link;

	return proc_find_mapping(file->module->image.base, path, &link) &&
	       (open_if_same(file, path) || open_if_same(file, link.text));
}

/* Without a build id a successor at the same path could pass for the file, so while the module is
 * loaded the kernel has to vouch for it, once. */
static bool open_by_path(struct elf_file *file)
{
	const struct module *module = file->module;

	return open_if_same(file, module->path) &&
	       (module->image.has_build_id || elf_file_stamp(file->fd) == module->file_stamp ||
		(!module->file_stamp && !memory_holds(&module->image)));
}

bool elf_file_open(struct module *module, struct elf_file *file)
{
	bool is_program = &module->public == native_main_module();

	*file = (struct elf_file){ .module = module, .fd = -1 };
	if (module->path[0] != '[' &&
	    (open_by_path(file) || (is_program && open_if_same(file, proc_program().text)) ||
	     (memory_holds(&module->image) && open_mapped(file)))) {
		module->file_stamp = elf_file_stamp(file->fd);
		return true;
	}
	elf_file_close(file);
	return memory_holds(&module->image);
}

static bool notes_have_build_id(const struct elf_file *file, const Elf64_Shdr *section)
{
	const struct image *image = &file->module->image;
	uint64_t unit = section->sh_addralign == 8 ? 8 : 4;
	char id[IMAGE_MAX_BUILD_ID];
	Elf64_Nhdr note;

	for (uint64_t at = 0, count = 0;
	     at < section->sh_size && count < IMAGE_MAX_NOTES &&
	     elf_read_at(&file->elf, section->sh_offset + at, &note, sizeof(note));
	     at = roundup(at + note.n_descsz, unit), count++) {
		at = roundup(at + sizeof(note) + note.n_namesz, unit);
		if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz == image->identity_size)
			return elf_read_at(&file->elf, section->sh_offset + at, id,
					   note.n_descsz) &&
			       memory_is_identity(image, id);
	}
	return false;
}

/* A debug file has no segments to read, so its notes are found by section. */
static bool has_build_id(const struct elf_file *file)
{
	elf_for_each_section(section, &file->elf) {
		if (section->sh_type == SHT_NOTE && notes_have_build_id(file, section))
			return true;
	}
	return false;
}

static bool open_debug_path(struct elf_file *file, const char *path)
{
	return open_path(file, path) && has_build_id(file);
}

/* Where distributions put debug files, where users say, then where gdb and the JDK do. */
bool elf_file_open_debug(const struct module *module, struct elf_file *file)
{
	const char *roots[] = { "/usr/lib/debug", secure_getenv("SIGWALK_DEBUG_DIR") };
	const char *id = module->build_id, *slash = strrchr(module->path, '/');
	const char *name = slash ? slash + 1 : module->path, *dot = strrchr(name, '.');
	int folder = (int)(name - module->path), stem = dot ? (int)(dot - module->path) : INT_MAX;
	char path[PATH_MAX + 256];

	*file = (struct elf_file){ .module = module, .fd = -1 };
	if (!id[0])
		return false;
	for (size_t i = 0; i < 2 && roots[i]; i++) {
		snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s.debug", roots[i], id, id + 2);
		if (open_debug_path(file, path))
			return true;
	}
	snprintf(path, sizeof(path), "%s.debug", module->path);
	if (open_debug_path(file, path))
		return true;
	snprintf(path, sizeof(path), "%.*s.debug/%s.debug", folder, module->path, name);
	if (open_debug_path(file, path))
		return true;
	snprintf(path, sizeof(path), "%.*s.debuginfo", stem, module->path);
	return open_debug_path(file, path);
}

bool elf_file_function(const struct elf_file *file, uint32_t offset,
		       struct stripped_function *function)
{
	uint32_t header = file->module->image.eh_frame_hdr, low = 0;
	struct cfi_index index;
	struct cfi_index_entry entry, found = { 0 };
	struct {
		uint32_t size, cie, function, function_size;
	} fde;

	if (!header || !elf_file_read(file, header, &index, sizeof(index)) ||
	    index.format != CFI_INDEX_FORMAT)
		return false;
	for (uint32_t high = index.count; low < high;) {
		uint32_t middle = low + (high - low) / 2;

		if (!elf_file_read(file, header + sizeof(index) + middle * sizeof(entry), &entry,
				   sizeof(entry)))
			return false;
		if (header + (uint32_t)entry.function <= offset) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}

	uint32_t at = header + (uint32_t)found.fde, start = header + (uint32_t)found.function;

	/* The FDE has the usual layout if it names the same function in it. */
	if (!low || !elf_file_read(file, at, &fde, sizeof(fde)) || at + 8 + fde.function != start)
		return false;
	*function = (struct stripped_function){ start, fde.function_size };
	return offset - start < fde.function_size;
}
