#include "platform/os/remote.h"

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

struct guard remote_guard(const struct remote *remote)
{
	memset(remote->copies->at, 0, sizeof(remote->copies->at));
	return (struct guard){ .copies = remote->copies };
}

bool remote_read(const struct remote *remote, uintptr_t address, void *to, size_t size)
{
	return pread(remote->memory, to, size, (off_t)address) == (ssize_t)size;
}

bool remote_write(const struct remote *remote, uintptr_t address, const void *from, size_t size)
{
	return pwrite(remote->memory, from, size, (off_t)address) == (ssize_t)size;
}

bool remote_is_stale(const struct remote *remote)
{
	return !remote_read(remote, remote->loader, &(char){ 0 }, 1);
}

const struct remote_mapping *remote_mapping_at(const struct remote *remote, uintptr_t address)
{
	for (size_t low = 0, high = remote->mapping_count; low < high;) {
		const struct remote_mapping *middle = &remote->mappings[(low + high) / 2];

		if (address < middle->start)
			high = (low + high) / 2;
		else if (address >= middle->end)
			low = (low + high) / 2 + 1;
		else
			return middle;
	}
	return NULL;
}

uintptr_t remote_file_at(const struct remote *remote, uintptr_t address)
{
	const struct remote_mapping *mapping = remote_mapping_at(remote, address);

	return mapping ? mapping->file_start : 0;
}

static bool read_mappings(struct remote *remote)
{
	FILE *maps = process_file(remote->process, "maps");
	uint64_t file = 0;
	uintptr_t file_start = 0;
	char *line = NULL;

	remote->mapping_count = 0;
	for (size_t size = 0; maps && getline(&line, &size, maps) > 0 &&
			      array_reserve(remote->mappings, remote->mapping_capacity,
					    remote->mapping_count + 1);) {
		struct proc_mapping listed = proc_parse_mapping(line);
		struct remote_mapping mapping = { listed.start, listed.end, 0, listed.is_code };

		/* A small file's code may begin in its first page too. */
		if (listed.inode && !listed.offset && (listed.inode != file || !listed.is_code)) {
			file = listed.inode;
			file_start = listed.start;
		}
		mapping.file_start = listed.inode && listed.inode == file ? file_start : 0;
		if (mapping.start == remote->vdso)
			mapping.file_start = mapping.start;
		remote->mappings[remote->mapping_count++] = mapping;
	}
	free(line);
	if (maps)
		fclose(maps);
	return remote->mapping_count > 0;
}

/* Returns an address in the program, or zero. */
static uintptr_t read_auxiliary_vector(struct remote *remote)
{
	FILE *file = process_file(remote->process, "auxv");
	uintptr_t in_program = 0;
	Elf64_auxv_t entry;

	while (file && fread(&entry, sizeof(entry), 1, file) == 1) {
		if (entry.a_type == AT_ENTRY)
			in_program = entry.a_un.a_val;
		else if (entry.a_type == AT_BASE)
			remote->loader = entry.a_un.a_val;
		else if (entry.a_type == AT_SYSINFO_EHDR)
			remote->vdso = entry.a_un.a_val;
	}
	if (file)
		fclose(file);
	return in_program;
}

static struct remote_symbol find_in(struct guard *guard, const struct dynamic *object,
				    const char *name)
{
	Elf64_Sym symbol;

	if (!dynamic_find(guard, object, name, 0, &symbol))
		return (struct remote_symbol){ 0 };
	return (struct remote_symbol){ object->base + symbol.st_value, symbol.st_size };
}

struct remote_symbol remote_find(const struct remote *remote, const char *name)
{
	struct guard guard = remote_guard(remote);
	struct remote_symbol found = { 0 };

	for (size_t i = 0; !found.address && i < remote->object_count; i++)
		found = find_in(&guard, &remote->objects[i], name);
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
static bool read_objects(struct remote *remote)
{
	struct guard guard = remote_guard(remote);
	struct dynamic loader = read_loader(&guard, remote->loader);
	uintptr_t of_glibc = find_in(&guard, &loader, "_r_debug").address;
	uintptr_t of_musl = find_in(&guard, &loader, "_dl_debug_addr").address;
	uintptr_t list = of_musl ? guard_read(&guard, of_musl).value : of_glibc;
	struct link_map entry = {
		.l_next = (void *)guard_read(&guard, list + offsetof(struct r_debug, r_map)).value
	};

	remote->object_count = 0;
	while (remote->object_count < MAX_OBJECTS &&
	       guard_copy(&guard, &entry, (uintptr_t)entry.l_next, sizeof(entry)) &&
	       array_reserve(remote->objects, remote->object_capacity, remote->object_count + 1))
		remote->objects[remote->object_count++] =
			dynamic_read(&guard, entry.l_addr, (uintptr_t)entry.l_ld);
	return of_glibc || of_musl;
}

static int not_yet(const struct process *process, struct error *error)
{
	return error_set(error, EAGAIN, "process %d has not finished starting: try later",
			 process->pid);
}

int remote_refresh(struct remote *remote, struct error *error)
{
	const struct process *process = remote->process;
	uintptr_t in_program = read_auxiliary_vector(remote);

	if (!in_program || !read_mappings(remote))
		return not_yet(process, error);
	/* It may have been started by naming its loader. */
	remote->loader = remote->loader ?: remote_file_at(remote, in_program);
	if (!read_objects(remote) && !remote_is_stale(remote))
		return error_set(
			error, ENOEXEC,
			"process %d (%s) is statically linked, so no library can be loaded "
			"into it: link it dynamically",
			process->pid, process->name);
	if (!remote->object_count)
		return not_yet(process, error);
	remote->program = remote_file_at(remote, remote->objects->section);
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

int remote_open(struct remote *remote, const struct process *process, struct error *error)
{
	*remote =
		(struct remote){ .process = process, .copies = calloc(1, sizeof(*remote->copies)) };
	remote->memory = openat(process->directory, "mem", O_RDWR | O_CLOEXEC);
	if (remote->memory < 0 || !remote->copies)
		return error_from_errno(error, "cannot look into process %d", process->pid);
	if (!is_64_bit(process))
		return error_set(error, ENOEXEC,
				 "process %d (%s) is a 32-bit program, and sigwalk is built for "
				 "64-bit ones",
				 process->pid, process->name);
	remote->copies->remote = process->tid;
	return remote_refresh(remote, error);
}

void remote_close(struct remote *remote)
{
	descriptors_close(&remote->memory);
	free(remote->copies);
	free(remote->mappings);
	free(remote->objects);
}
