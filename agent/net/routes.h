/* routes.h - what the server answers. Context: a connection's thread, which it may keep waiting. */
#pragma once

#include "agent/net/access.h"
#include "agent/net/reply.h"
#include "agent/sinks/sink.h"
#include "platform/os/waiting.h"

/* What all connections share. */
struct website {
	struct sink *sink; /* which holds the totals of the cumulative events */
	struct access access;
	struct semaphore
		room_for_profiles; /* bounds the memory that replies take while they are made */
};

struct request {
	struct website *site;
	int socket;
	struct MHD_Connection *connection;
	const char *method, *path;
};

/* Reads the request from memory only: the socket is watched, but neither read nor written. */
struct reply routes_answer(const struct request *request);
