#include "platform/os/stranger.h"

#include "platform/base/array.h"
#include "platform/os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_OBJECTS = 4096
};

struct guard stranger_guard(const struct stranger *stranger)
{
	memset(stranger->copies->at, 0, sizeof(stranger->copies->at));
	return (struct guard){ .copies = stranger->copies };
}

bool stranger_read(const struct stranger *stranger, uintptr_t address, void *to, size_t size)
{
	return pread(stranger->memory, to, size, (off_t)address) == (ssize_t)size;
}

bool stranger_write(const struct stranger *stranger, uintptr_t address, const void *from,
		    size_t size)
{
	return pwrite(stranger->memory, from, size, (off_t)address) == (ssize_t)size;
}

bool stranger_is_stale(const struct stranger *stranger)
{
	return !stranger_read(stranger, stranger->loader, &(char){ 0 }, 1);
}

const struct stranger_mapping *stranger_mapping_at(const struct stranger *stranger,
						   uintptr_t address)
{
	for (size_t low = 0, high = stranger->mapping_count; low < high;) {
		const struct stranger_mapping *middle = &stranger->mappings[(low + high) / 2];

		if (address < middle->start)
			high = (low + high) / 2;
		else if (address >= middle->end)
			low = (low + high) / 2 + 1;
		else
			return middle;
	}
	return NULL;
}

uintptr_t stranger_file_at(const struct stranger *stranger, uintptr_t address)
{
	const struct stranger_mapping *mapping = stranger_mapping_at(stranger, address);

	return mapping ? mapping->file_start : 0;
}

static bool read_mappings(struct stranger *stranger)
{
	FILE *maps = process_file(stranger->process, "maps");
	uint64_t file = 0;
	uintptr_t file_start = 0;
	char *line = NULL;

	stranger->mapping_count = 0;
	for (size_t size = 0; maps && getline(&line, &size, maps) > 0 &&
			      array_reserve(stranger->mappings, stranger->mapping_capacity,
					    stranger->mapping_count + 1);) {
		struct proc_mapping listed = proc_parse_mapping(line);
		struct stranger_mapping mapping = { listed.start, listed.end, 0, listed.is_code };

		/* A small file's code may begin in its first page too. */
		if (listed.inode && !listed.offset && (listed.inode != file || !listed.is_code)) {
			file = listed.inode;
			file_start = listed.start;
		}
		mapping.file_start = listed.inode && listed.inode == file ? file_start : 0;
		if (mapping.start == stranger->vdso)
			mapping.file_start = mapping.start;
		stranger->mappings[stranger->mapping_count++] = mapping;
	}
	free(line);
	if (maps)
		fclose(maps);
	return stranger->mapping_count > 0;
}

/* Returns an address in the program, or zero. */
static uintptr_t read_auxiliary_vector(struct stranger *stranger)
{
	FILE *file = process_file(stranger->process, "auxv");
	uintptr_t in_program = 0;
	Elf64_auxv_t entry;

	while (file && fread(&entry, sizeof(entry), 1, file) == 1) {
		if (entry.a_type == AT_ENTRY)
			in_program = entry.a_un.a_val;
		else if (entry.a_type == AT_BASE)
			stranger->loader = entry.a_un.a_val;
		else if (entry.a_type == AT_SYSINFO_EHDR)
			stranger->vdso = entry.a_un.a_val;
	}
	if (file)
		fclose(file);
	return in_program;
}

static struct stranger_symbol find_in(struct guard *guard, const struct dynamic *object,
				      const char *name)
{
	Elf64_Sym symbol;

	if (!dynamic_find(guard, object, name, 0, &symbol))
		return (struct stranger_symbol){ 0 };
	return (struct stranger_symbol){ object->base + symbol.st_value, symbol.st_size };
}

struct stranger_symbol stranger_find(const struct stranger *stranger, const char *name)
{
	struct guard guard = stranger_guard(stranger);
	struct stranger_symbol found = { 0 };

	for (size_t i = 0; !found.address && i < stranger->object_count; i++)
		found = find_in(&guard, &stranger->objects[i], name);
	return found;
}

/* A loader is linked at address zero. */
static struct dynamic read_loader(struct guard *guard, uintptr_t start)
{
	Elf64_Ehdr header = { 0 };
	Elf64_Phdr segment;

	guard_copy(guard, &header, start, sizeof(header));
	for (size_t i = 0; i < header.e_phnum; i++)
		if (guard_copy(guard, &segment, start + header.e_phoff + i * sizeof(segment),
			       sizeof(segment)) &&
		    segment.p_type == PT_DYNAMIC)
			return dynamic_read(guard, start, start + segment.p_vaddr);
	return (struct dynamic){ 0 };
}

/* False if what ought to be the loader has no list. */
static bool read_objects(struct stranger *stranger)
{
	struct guard guard = stranger_guard(stranger);
	struct dynamic loader = read_loader(&guard, stranger->loader);
	uintptr_t of_glibc = find_in(&guard, &loader, "_r_debug").address;
	uintptr_t of_musl = find_in(&guard, &loader, "_dl_debug_addr").address;
	uintptr_t list = of_musl ? guard_read(&guard, of_musl).value : of_glibc;
	struct link_map entry = {
		.l_next = (void *)guard_read(&guard, list + offsetof(struct r_debug, r_map)).value
	};

	stranger->object_count = 0;
	while (stranger->object_count < MAX_OBJECTS &&
	       guard_copy(&guard, &entry, (uintptr_t)entry.l_next, sizeof(entry)) &&
	       array_reserve(stranger->objects, stranger->object_capacity,
			     stranger->object_count + 1))
		stranger->objects[stranger->object_count++] =
			dynamic_read(&guard, entry.l_addr, (uintptr_t)entry.l_ld);
	return of_glibc || of_musl;
}

static int not_yet(const struct process *process, struct error *error)
{
	return error_set(error, EAGAIN, "process %d has not finished starting: try later",
			 process->pid);
}

int stranger_refresh(struct stranger *stranger, struct error *error)
{
	const struct process *process = stranger->process;
	uintptr_t in_program = read_auxiliary_vector(stranger);

	if (!in_program || !read_mappings(stranger))
		return not_yet(process, error);
	/* It may have been started by naming its loader. */
	stranger->loader = stranger->loader ?: stranger_file_at(stranger, in_program);
	if (!read_objects(stranger) && !stranger_is_stale(stranger))
		return error_set(
			error, ENOEXEC,
			"process %d (%s) is statically linked, so no library can be loaded "
			"into it: link it dynamically",
			process->pid, process->name);
	if (!stranger->object_count)
		return not_yet(process, error);
	stranger->program = stranger_file_at(stranger, stranger->objects->section);
	return 0;
}

static bool is_64_bit(const struct process *process)
{
	unsigned char start[EI_NIDENT] = { [EI_CLASS] = ELFCLASS64 };
	FILE *program = process_file(process, "exe");

	if (program) {
		(void)!fread(start, sizeof(start), 1, program);
		fclose(program);
	}
	return start[EI_CLASS] == ELFCLASS64;
}

int stranger_open(struct stranger *stranger, const struct process *process, struct error *error)
{
	*stranger = (struct stranger){ .process = process,
				       .copies = calloc(1, sizeof(*stranger->copies)) };
	stranger->memory = openat(process->directory, "mem", O_RDWR | O_CLOEXEC);
	if (stranger->memory < 0 || !stranger->copies)
		return error_from_errno(error, "cannot look into process %d", process->pid);
	if (!is_64_bit(process))
		return error_set(error, ENOEXEC,
				 "process %d (%s) is a 32-bit program, and sigwalk is built for "
				 "64-bit ones",
				 process->pid, process->name);
	stranger->copies->stranger = process->tid;
	return stranger_refresh(stranger, error);
}

void stranger_close(struct stranger *stranger)
{
	descriptors_close(&stranger->memory);
	free(stranger->copies);
	free(stranger->mappings);
	free(stranger->objects);
}
