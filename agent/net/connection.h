/* connection.h - one HTTP request and its reply. */
#pragma once

#include "agent/net/routes.h"

/* Context: a thread of the connection's own. Takes over the socket, and is bounded in time. */
void connection_serve(struct website *site, int socket);
