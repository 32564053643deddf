#include "cli/program.h"

#include "platform/os/dynamic.h"
#include "platform/os/elf.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	MAX_INTERPRETERS = 4, /* as in the kernel */
	MAX_DYNAMIC_TAGS = 256,
};

static bool is_runnable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As execvp does. */
static bool find(const char *command, char path[PATH_MAX])
{
	const char *folder = strchr(command, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin";

	for (;;) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", command);
		if (is_runnable(path))
			return true;
		if (!folder[length])
			return false;
		folder += length + 1;
	}
}

/* Replaces the path of a script with that of its interpreter. */
static bool follow_interpreter(char path[PATH_MAX])
{
	FILE *file = fopen(path, "re");
	bool is_script = file && fscanf(file, "#! %255s", path) == 1;

	if (file)
		fclose(file);
	return is_script;
}

static const char *privilege_obstacle(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (stat(path, &status) != 0 || statvfs(path, &mount) != 0 || mount.f_flag & ST_NOSUID)
		return NULL;
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return "is setuid, so the loader ignores LD_PRELOAD: run sigwalk as its owner";
	if (status.st_mode & S_ISGID && status.st_gid != getgid())
		return "is setgid, so the loader ignores LD_PRELOAD: run sigwalk with its group";
	if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities, so the loader ignores LD_PRELOAD: run sigwalk as "
		       "root";
	return NULL;
}

/* The dynamic loader has no interpreter either, but unlike a static program it has a soname. */
static bool has_soname(const struct elf *elf, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entries[MAX_DYNAMIC_TAGS + 1] = { 0 };

	return elf_read_at(elf, dynamic->p_offset, entries,
			   MIN(dynamic->p_filesz, MAX_DYNAMIC_TAGS * sizeof(*entries))) &&
	       dynamic_value(&(struct guard){ 0 },
			     &(struct dynamic){ .section = (uintptr_t)entries }, DT_SONAME);
}

static const char *linking_obstacle(const struct elf *elf)
{
	if (elf->header.e_ident[EI_CLASS] != ELFCLASS64)
		return "is a 32-bit program, and sigwalk is built for 64-bit ones";
	for (size_t i = 0; i < elf->segment_count; i++)
		if (elf->segments[i].p_type == PT_INTERP ||
		    (elf->segments[i].p_type == PT_DYNAMIC && has_soname(elf, &elf->segments[i])))
			return NULL;
	return "is statically linked, so no library can be loaded into it: link it dynamically";
}

void program_inspect(const char *command, struct program *program)
{
	*program = (struct program){ 0 };
	if (!find(command, program->path)) {
		*program->path = '\0';
		return;
	}

	int interpreters = 0;

	while (interpreters < MAX_INTERPRETERS && follow_interpreter(program->path))
		interpreters++;

	int fd = open(program->path, O_RDONLY | O_CLOEXEC);
	struct elf elf;

	program->obstacle = privilege_obstacle(program->path);
	if (elf_read_headers(&elf, fd)) {
		program->obstacle = program->obstacle ?: linking_obstacle(&elf);
		program->is_java = !interpreters && strcmp(basename(command), "java") == 0;
	}
	elf_forget(&elf);
	if (fd >= 0)
		close(fd);
}
