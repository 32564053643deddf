#include "sinks/plugin.h"

#include "net/listen.h"
#include "net/push.h"

__attribute__((visibility("default"))) const struct plugin sigwalk_net = {
	.version = SIGWALK_VERSION,
	.runtime_current = &runtime_current,
	.listen = &listen_sink,
	.push = &push_sink,
};
