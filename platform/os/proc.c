#include "platform/os/proc.h"

#include "platform/os/file.h"
#include "platform/os/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct proc_path proc_own(const char *entry)
{
	struct proc_path path;
	int saved_errno = errno;

	/* Linux 3.17 and later have this, which is right even in another pid namespace's /proc. */
	if (access("/proc/thread-self", F_OK) == 0)
		snprintf(path.text, sizeof(path.text), "/proc/thread-self/%s", entry);
	else
		snprintf(path.text, sizeof(path.text), "/proc/self/task/%d/%s", gettid(), entry);
	errno = saved_errno;
	return path;
}

/* The process's own entry while that lasts: qemu-user knows no other. */
struct proc_path proc_program(void)
{
	return tasks_first_has_ended() ? proc_own("exe") : (struct proc_path){ "/proc/self/exe" };
}

size_t proc_read_root(char root[PATH_MAX])
{
	ssize_t length = readlink("/proc/self/root", root, PATH_MAX);

	return length > 0 ? (size_t)length : 0;
}

static struct proc_path own_numbered(const char *folder, int number)
{
	char entry[32];

	snprintf(entry, sizeof(entry), "%s/%d", folder, number);
	return proc_own(entry);
}

struct proc_path proc_path_of(int fd)
{
	return own_numbered("fd", fd);
}

bool proc_read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	ssize_t length = read(fd, text, size - 1);

	close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

const char *proc_field(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? at + strlen(key) : "";
}

bool proc_read_lines(const char *path, bool (*take)(char *line, void *context), void *context)
{
	char bytes[4 * PATH_MAX];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool goes_on = fd >= 0;
	size_t held = 0;

	for (ssize_t got; goes_on && (got = read(fd, bytes + held, sizeof(bytes) - held)) > 0;) {
		char *line = bytes, *end = bytes + held + got;

		for (char *newline; goes_on && (newline = memchr(line, '\n', end - line));
		     line = newline + 1) {
			*newline = '\0';
			goes_on = take(line, context);
		}
		held = (size_t)(end - line) < sizeof(bytes) / 2 ? (size_t)(end - line)
								: sizeof(bytes) / 2;
		memmove(bytes, line, held);
	}
	return fd >= 0 && close(fd) == 0;
}

struct numbers {
	void (*found)(long number, void *context);
	void *context;
};

static void pass_if_number(const char *name, void *context)
{
	const struct numbers *numbers = context;

	if (*name >= '0' && *name <= '9')
		numbers->found(strtol(name, NULL, 10), numbers->context);
}

int proc_list_numbers(int folder, void (*found)(long number, void *context), void *context)
{
	return file_list(folder, pass_if_number, &(struct numbers){ found, context });
}

int proc_open_own_descriptors(void)
{
	return open(proc_own("fd").text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* start-end rwxp offset major:minor inode */
struct proc_mapping proc_parse_mapping(const char *line)
{
	char *at;
	struct proc_mapping mapping = { .start = strtoull(line, &at, 16) };

	mapping.end = strtoull(at + 1, &at, 16);
	mapping.is_code = at[3] == 'x';
	mapping.offset = strtoull(at + 5, &at, 16);
	mapping.inode = strtoull(strchrnul(at + 1, ' '), NULL, 10);
	return mapping;
}

struct twin_search {
	uintptr_t address;
	struct proc_mapping holder;
	struct proc_twin twin;
};

static bool find_holder(char *line, void *context)
{
	struct twin_search *search = context;

	search->holder = proc_parse_mapping(line);
	return search->holder.end <= search->address;
}

static bool find_other(char *line, void *context)
{
	struct twin_search *search = context;
	struct proc_mapping other = proc_parse_mapping(line), *holder = &search->holder;
	uint64_t within = holder->offset - other.offset;

	if (other.is_code && other.inode == holder->inode && other.start != holder->start &&
	    within < other.end - other.start)
		search->twin =
			(struct proc_twin){ holder->start, holder->end, other.start + within };
	return !search->twin.start;
}

struct proc_twin proc_find_twin(uintptr_t address)
{
	struct twin_search search = { .address = address };

	proc_read_lines(proc_own("maps").text, find_holder, &search);
	if (search.holder.inode && search.holder.start <= address && address < search.holder.end)
		proc_read_lines(proc_own("maps").text, find_other, &search);
	return search.twin;
}

struct mapping_search {
	uintptr_t start;
	char *path;
	struct proc_path *link;
};

static bool check_mapping(char *line, void *context)
{
	struct mapping_search *search = context;
	struct proc_mapping mapping = proc_parse_mapping(line);
	const char *path = strchr(line, '/');

	if (mapping.start != search->start || !path)
		return true;
	snprintf(search->path, PATH_MAX, "%s", path);
	snprintf(search->link->text, sizeof(search->link->text),
		 "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, mapping.start, mapping.end);
	return false;
}

bool proc_find_mapping_in(const char *maps, uintptr_t start, char path[PATH_MAX],
			  struct proc_path *link)
{
	*path = '\0';
	proc_read_lines(maps, check_mapping, &(struct mapping_search){ start, path, link });
	return *path;
}

bool proc_find_mapping(uintptr_t start, char path[PATH_MAX], struct proc_path *link)
{
	return proc_find_mapping_in(proc_own("maps").text, start, path, link);
}

/* Zero if it is not known. */
static long mount_of(int fd)
{
	char text[256];
	const char *line = proc_read_text(own_numbered("fdinfo", fd).text, text, sizeof(text))
				   ? strstr(text, "mnt_id:")
				   : NULL;

	if (line)
		return strtol(line + strlen("mnt_id:"), NULL, 10);

	/* Before Linux 3.15. This tells the mount even when there is no room for the handle. */
	int mount = 0;

	if (fd >= 0)
		name_to_handle_at(fd, "", &(struct file_handle){ 0 }, &mount, AT_EMPTY_PATH);
	return mount;
}

bool proc_same_place(int fd, int other)
{
	struct stat a, b;
	long mount = mount_of(fd);

	return fstat(fd, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino && mount && mount == mount_of(other);
}

int proc_open_root(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* A list such as "0-3,8-11". Without /sys, the CPUs that the process may run on will do. */
size_t proc_cpu_numbers(void)
{
	char text[8192];
	const char *at = "0";

	if (proc_read_text("/sys/devices/system/cpu/possible", text, sizeof(text)))
		at = text;
	else if (proc_read_text("/proc/self/status", text, sizeof(text)))
		at = proc_field(text, "\nCpus_allowed_list:\t");

	const char *last = at + strcspn(at, "\n");

	while (last > at && last[-1] >= '0' && last[-1] <= '9')
		last--;
	return strtoul(last, NULL, 10) + 1;
}

bool proc_maps_every_user(void)
{
	char line[80];

	return proc_read_text("/proc/self/uid_map", line, sizeof(line)) &&
	       strstr(line, " 4294967295\n");
}
