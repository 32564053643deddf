#include "attach/carry.h"

#include "base/array.h"
#include "control/channel.h"
#include "walker/native/libunwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define LIBRARY "libsigwalk.so"
#define PLUG_IN "libsigwalk-net.so"

static const char *const cargo[] = {
	LIBRARY,
	PLUG_IN,
	"libelf.so.1",
	"libz.so.1",
	"liburcu-cds.so.8",
	"liburcu-common.so.8",
	LIBUNWIND_FILES,
};

static bool can_load_in_place(const struct process *process, const char *library)
{
	struct error unused;

	if (process_differs(process, "ns/mnt") || process_differs(process, "root") ||
	    process_become(process, &unused))
		return false;

	bool is_readable = faccessat(AT_FDCWD, library, R_OK, AT_EACCESS) == 0;

	process_unbecome();
	return is_readable;
}

/* Ours are side by side; the others are wherever the loader finds them. */
static int open_source(const char *name, const char *library)
{
	char path[PATH_MAX];
	struct link_map *loaded;

	if (strcmp(name, LIBRARY) == 0 || strcmp(name, PLUG_IN) == 0) {
		snprintf(path, sizeof(path), "%.*s%s", (int)(basename(library) - library), library,
			 name);
		return open(path, O_RDONLY | O_CLOEXEC);
	}

	void *handle = dlopen(name, RTLD_LAZY);

	if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0)
		return open(loaded->l_name, O_RDONLY | O_CLOEXEC);
	return -1;
}

static int copy_file(int source, int tmp, const char *folder, const char *name, struct error *error)
{
	char path[96];
	ssize_t copied = -1;

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	int copy = openat(tmp, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);

	while (copy >= 0 && (copied = sendfile(copy, source, NULL, 1 << 30)) > 0)
		;

	int err =
		copied ? error_from_errno(error, "cannot copy %s to the process's /tmp", name) : 0;

	if (copy >= 0)
		close(copy);
	return err;
}

/* As the process's user, so that a link planted in its /tmp leads nowhere that it cannot go. */
static int copy_cargo(const struct process *process, int tmp, const char *folder,
		      const int sources[], struct error *error)
{
	int err = process_become(process, error);

	if (!err && mkdirat(tmp, folder, 0700) != 0)
		err = error_from_errno(error, "cannot write to the /tmp of process %d",
				       process->pid);
	/* Without one of them, the process may still have its own. */
	for (size_t i = 0; !err && i < ARRAY_COUNT(cargo); i++)
		if (sources[i] >= 0)
			err = copy_file(sources[i], tmp, folder, cargo[i], error);
	process_unbecome();
	return err;
}

int carry_library(const struct process *process, int tmp, const char *library, struct carry *carry,
		  struct error *error)
{
	char secret[CHANNEL_SECRET_SIZE];
	int sources[ARRAY_COUNT(cargo)];

	*carry = (struct carry){ 0 };
	if (can_load_in_place(process, library)) {
		snprintf(carry->path, sizeof(carry->path), "%s", library);
		return 0;
	}

	int err = channel_secret(secret, error);

	if (err)
		return err;
	snprintf(carry->folder, sizeof(carry->folder), "sigwalk-%s", secret);
	snprintf(carry->path, sizeof(carry->path), "/tmp/%s/" LIBRARY, carry->folder);
	for (size_t i = 0; i < ARRAY_COUNT(cargo); i++)
		sources[i] = open_source(cargo[i], library);
	err = copy_cargo(process, tmp, carry->folder, sources, error);
	for (size_t i = 0; i < ARRAY_COUNT(cargo); i++)
		if (sources[i] >= 0)
			close(sources[i]);
	return err;
}

void carry_remove(const struct process *process, int tmp, struct carry *carry)
{
	struct error unused;

	if (!*carry->folder || process_become(process, &unused))
		return;

	int folder = openat(tmp, carry->folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0) {
		for (size_t i = 0; i < ARRAY_COUNT(cargo); i++)
			unlinkat(folder, cargo[i], 0);
		close(folder);
	}
	unlinkat(tmp, carry->folder, AT_REMOVEDIR);
	process_unbecome();
	*carry->folder = '\0';
}
