/* access.h - where the server listens, and its token. Context: thread. */
#pragma once

#include "agent/net/secret.h"
#include "control/admission.h"
#include "control/options/options.h"

struct access {
	union address address;
	socklen_t address_size;
	struct secret token;
};

/* Opens no socket. Refuses an address beyond loopback that has neither a token nor `no-token`. */
int access_init(struct access *access, const struct options *options, struct error *error);
