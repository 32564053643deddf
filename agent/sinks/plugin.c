#include "agent/sinks/plugin.h"

#include "platform/os/loader_lock.h"
#include "platform/os/objects.h"
#include "platform/os/sanitizers.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

/* Never closed: libcurl and its TLS library cannot be unloaded safely. */
static void load(void *library)
{
	*(void **)library = objects_open_beside(PLUGIN_LIBRARY);
}

static const struct plugin *open_library(struct error *error)
{
	void *library;

	loader_lock_load(load, &library);

	const struct plugin *plugin = library ? dlsym(library, "sigwalk_net") : NULL;

	if (plugin && strcmp(plugin->version, SIGWALK_VERSION) == 0)
		return plugin;
	if (library)
		error_set(error, EINVAL, PLUGIN_LIBRARY " is not that of sigwalk " SIGWALK_VERSION);
	else
		error_set(error, ENOENT,
			  "listen and push need " PLUGIN_LIBRARY " beside libsigwalk.so: %s",
			  dlerror());
	return NULL;
}

const struct plugin *plugin_load(struct error *error)
{
	/* Kept, since the loader may be half changed in the child of a fork. */
	static const struct plugin *_Atomic loaded;

	sanitizers_find_hidden();
	sanitizers_exempt_thread();

	const struct plugin *plugin = loaded ? loaded : open_library(error);

	if (plugin) {
		*plugin->runtime_current = runtime_current;
		*plugin->heap_current = heap_current;
		loaded = plugin;
	}
	return plugin;
}
