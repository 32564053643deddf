#include "agent/sinks/plugin.h"

#include "agent/net/listen.h"
#include "agent/net/push.h"
#include "platform/os/imports.h"
#include "platform/os/libc.h"

/* A release brings its own libcurl and the rest, under such names. */
__attribute__((constructor)) static void bind_own_libraries(void)
{
	imports_bind_to_libc(bind_own_libraries);
	libc_prepare();
	imports_bind_among("sigwalk-net.so");
}

__attribute__((visibility("default"))) const struct plugin sigwalk_net = {
	.version = SIGWALK_VERSION,
	.runtime_current = &runtime_current,
	.heap_current = &heap_current,
	.kinds = { [SINK_LISTEN] = &listen_sink,
		   [SINK_PUSH] = &push_sink,
		   [SINK_OTLP] = &otlp_sink },
};
