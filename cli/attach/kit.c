#include "cli/attach/kit.h"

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

static void add(struct kit *kit, const char *name, int fd)
{
	if (fd < 0 || kit->count == KIT_MAX_FILES) {
		descriptors_close(&fd);
		return;
	}
	snprintf(kit->files[kit->count].name, sizeof(kit->files->name), "%s", name);
	kit->files[kit->count++].fd = fd;
}

/* A release gives the libraries that it brings names of its own. */
static bool is_wanted(const char *name, bool with_plugin)
{
	return fnmatch("lib*-sigwalk.so.*", name, 0) == 0 ||
	       (with_plugin && fnmatch("lib*sigwalk-net.so*", name, 0) == 0);
}

static void add_neighbours(struct kit *kit, const char *library, bool with_plugin)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s", (int)(basename(library) - library), library);

	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (is_wanted(entry->d_name, with_plugin))
			add(kit, entry->d_name,
			    openat(dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC));
	closedir(folder);
}

/* Any other build uses the distribution's, from wherever the loader finds them. */
static void add_from_loader(struct kit *kit)
{
	static const char *const names[] = { "liburcu-cds.so.8", "liburcu-common.so.8",
					     LIBUNWIND_FILES };
	struct link_map *loaded;

	for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
		void *handle = dlopen(names[i], RTLD_LAZY);

		if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0)
			add(kit, names[i], open(loaded->l_name, O_RDONLY | O_CLOEXEC));
	}
}

void kit_open(struct kit *kit, const char *library, bool with_plugin)
{
	kit->count = 0;
	add(kit, KIT_LIBRARY, open(library, O_RDONLY | O_CLOEXEC));
	add_neighbours(kit, library, with_plugin);
	add_from_loader(kit);
}

void kit_close(struct kit *kit)
{
	for (size_t i = 0; i < kit->count; i++)
		descriptors_close(&kit->files[i].fd);
}

bool kit_copy(int from, int to)
{
	ssize_t copied;

	while ((copied = sendfile(to, from, NULL, 1 << 30)) > 0)
		;
	return copied == 0;
}
