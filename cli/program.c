#include "cli/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
	MAX_INTERPRETERS = 4 /* as in the kernel */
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
static bool has_soname(Elf *elf, const GElf_Phdr *dynamic)
{
	Elf_Data *entries =
		elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_SONAME)
			return true;
	return false;
}

static const char *linking_obstacle(Elf *elf)
{
	GElf_Phdr segment;

	if (gelf_getclass(elf) != ELFCLASS64)
		return "is a 32-bit program, and sigwalk is built for 64-bit ones";
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP ||
		    (segment.p_type == PT_DYNAMIC && has_soname(elf, &segment)))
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
	elf_version(EV_CURRENT);

	int fd = open(program->path, O_RDONLY | O_CLOEXEC);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	program->obstacle = privilege_obstacle(program->path);
	if (elf_kind(elf) == ELF_K_ELF) {
		program->obstacle = program->obstacle ?: linking_obstacle(elf);
		program->is_java = !interpreters && strcmp(basename(command), "java") == 0;
	}
	elf_end(elf);
	if (fd >= 0)
		close(fd);
}
