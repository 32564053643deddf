/* connection.h - one HTTP request and its reply. */
#pragma once

#include "net/routes.h"

/* Context: a thread of the connection's own. Takes over the socket, and is bounded in time. */
void connection_serve(const struct site *site, struct fd *socket);
