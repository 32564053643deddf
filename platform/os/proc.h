/* proc.h - what /proc tells of this process as a whole, and of the kernel. Context: thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_COMMAND_LINE "/proc/self/cmdline"
#define PROC_TASKS "/proc/self/task"
#define PROC_KERNEL_SYMBOLS "/proc/kallsyms"

struct proc_path {
	char text[80];
};

/* An entry of the calling thread. The process's own lack much once its first thread has ended. */
struct proc_path proc_own(const char *entry);

struct proc_path proc_program(void);

/* The process's root as the calling thread sees it, which is "/" unless they differ. Returns its
 * length, or zero. */
size_t proc_read_root(char root[PATH_MAX]);

/* A path to an open file of the calling thread's table. */
struct proc_path proc_path_of(int fd);

/* Reads the start of a small file as text. False if there is none. */
bool proc_read_text(const char *path, char *text, size_t size);

/* What follows the key in such a text, or "". */
const char *proc_field(const char *text, const char *key);
/* Passes on each line, without its newline, while `take` returns true. Long ones are cut short.
 * False if the file cannot be opened. */
bool proc_read_lines(const char *path, bool (*take)(char *line, void *context), void *context);

/* Passes on the entries of an open folder that are numbers. Returns 0 or -errno. */
int proc_list_numbers(int folder, void (*found)(long number, void *context), void *context);
int proc_open_own_descriptors(void);

/* The file that is mapped at `start`: its name now, and a link that root can open even if it has
 * none. False if there is no such mapping. */
bool proc_find_mapping(uintptr_t start, char path[PATH_MAX], struct proc_path *link);
/* The same, by another process's list of mappings. */
bool proc_find_mapping_in(const char *maps, uintptr_t start, char path[PATH_MAX],
			  struct proc_path *link);

/* A part of a file that is mapped as code at a second address too. */
struct proc_twin {
	uintptr_t start, end;
	uintptr_t other_start;
};
/* Of the mapping that holds the address. Zeroed if it has none. */
struct proc_twin proc_find_twin(uintptr_t address);

/* The fields at the start of a line of a process's list of mappings. */
struct proc_mapping {
	uintptr_t start, end;
	uint64_t offset, inode;
	bool is_code;
};
struct proc_mapping proc_parse_mapping(const char *line);

/* Whether two open directories are the same, on the same mount. */
bool proc_same_place(int fd, int other);
/* The root directory of a process. Opening it takes the right to read all its files. */
int proc_open_root(pid_t pid);

/* One more than the highest number that a CPU can have. musl's sysconf counts only those that the
 * thread may run on, and glibc's may allocate. */
size_t proc_cpu_numbers(void);

/* False inside a user namespace that shows some users as "nobody". */
bool proc_maps_every_user(void);
