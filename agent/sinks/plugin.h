/* plugin.h - the sinks for `listen`, `push` and `otlp`, which are in a library of their own so that
 * no other host gets libcurl and libmicrohttpd. It links its own copy of the code that has no
 * state.
 */
#pragma once

#include "agent/sinks/sink.h"
#include "platform/os/heap.h"
#include "platform/os/runtime.h"

#define PLUGIN_LIBRARY "libsigwalk-net.so"

/* Its one export, named sigwalk_net. */
struct plugin {
	const char *version; /* first in every version */
	struct runtime *_Atomic *runtime_current;
	struct heap **heap_current;
	const struct sink_kind *kinds[SINK_PLACES];
};

/* Context: a libc thread with a table of its own. NULL on failure. */
const struct plugin *plugin_load(struct error *error);
