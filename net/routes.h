/* routes.h - what the server answers. Context: a connection's thread, which it may keep waiting. */
#pragma once

#include "base/fd.h"
#include "net/access.h"
#include "net/net.h"
#include "net/reply.h"

/* Without `seconds`, these are served as totals since the start: the scraper takes differences. */
#define CUMULATIVE_EVENTS (EVENT_BIT(EVENT_ALLOC) | EVENT_BIT(EVENT_LOCK))

/* What all connections share. */
struct site {
	const struct net_host *host;
	struct access access;
	struct recording *cumulative; /* NULL if no such event is on */
	atomic_bool is_closing;
};

struct request {
	const struct site *site;
	const struct fd *socket;
	struct MHD_Connection *connection;
	const char *method, *path;
};

/* Reads the request from memory only: the socket is watched, but neither read nor written. */
struct reply routes_answer(const struct request *request);
