#include "cli/attach/library_files.h"

#include "platform/base/array.h"
#include "platform/os/descriptors.h"
#include "walker/native/libunwind.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

static void add(struct library_files *needed, const char *name, int fd)
{
	if (fd < 0 || needed->count == LIBRARY_FILES_MAX) {
		descriptors_close(&fd);
		return;
	}
	snprintf(needed->files[needed->count].name, sizeof(needed->files->name), "%s", name);
	needed->files[needed->count++].fd = fd;
}

/* A release gives the libraries that it brings names of its own. */
static bool is_wanted(const char *name, bool with_plugin)
{
	return fnmatch("lib*-sigwalk.so.*", name, 0) == 0 ||
	       (with_plugin && fnmatch("lib*sigwalk-net.so*", name, 0) == 0);
}

static void add_neighbours(struct library_files *needed, const char *library, bool with_plugin)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s", (int)(basename(library) - library), library);

	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (is_wanted(entry->d_name, with_plugin))
			add(needed, entry->d_name,
			    openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC));
	closedir(folder);
}

/* Any other build uses the distribution's, from wherever the loader finds them. */
static void add_from_loader(struct library_files *needed)
{
	static const char *const names[] = { LIBUNWIND_FILES };
	struct link_map *loaded;

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		void *handle = dlopen(names[i], RTLD_LAZY);

		if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0)
			add(needed, names[i], open(loaded->l_name, O_RDONLY | O_CLOEXEC));
	}
}

void library_files_open(struct library_files *needed, const char *library, bool with_plugin)
{
	needed->count = 0;
	add(needed, LIBRARY_FILES_MAIN, open(library, O_RDONLY | O_CLOEXEC));
	add_neighbours(needed, library, with_plugin);
	add_from_loader(needed);
}

void library_files_close(struct library_files *needed)
{
	for (size_t i = 0; i < needed->count; i++)
		descriptors_close(&needed->files[i].fd);
}

bool library_files_copy(int from, int to)
{
	ssize_t copied;

	while ((copied = sendfile(to, from, NULL, 1 << 30)) > 0)
		;
	return copied == 0;
}
