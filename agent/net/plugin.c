#include "agent/sinks/plugin.h"

#include "agent/net/listen.h"
#include "agent/net/push.h"
#include "platform/os/imports.h"

/* A release brings its own libcurl and the rest, under such names. */
__attribute__((constructor)) static void bind_own_libraries(void)
{
	imports_bind_among("sigwalk-net.so");
}

__attribute__((visibility("default"))) const struct plugin sigwalk_net = {
	.version = SIGWALK_VERSION,
	.runtime_current = &runtime_current,
	.listen = &listen_sink,
	.push = &push_sink,
	.otlp = &otlp_sink,
};
