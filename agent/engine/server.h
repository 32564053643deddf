/* server.h - the process's end of the control channel. Context: our own table. */
#pragma once

#include "control/acceptor.h"

struct engine;

/* A zeroed one is not open yet. */
struct server {
	pthread_mutex_t lock;
	struct acceptor acceptor;
	enum {
		SERVER_CLOSED,
		SERVER_LISTENING, /* with no thread yet */
		SERVER_SERVING,
	} state;
	int listener;
	uint64_t opens_at_ns; /* zero unless it is to open by itself */
	atomic_bool is_off;
};

/* Does nothing if it is open or off. Profiling does not need it, so a failure is only logged. */
void server_open(struct engine *engine);

/* Context: the base thread. Opens it when that is due. In a descendant it gets its thread only
 * here, once a client waits. */
void server_tend(struct engine *engine);

/* Clients that are being served finish. */
void server_close(struct engine *engine);
/* The same, for good. */
void server_turn_off(struct engine *engine);
