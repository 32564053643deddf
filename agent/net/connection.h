/* connection.h - one HTTP request and its reply. */
#pragma once

#include "agent/net/routes.h"

/* Whether the head of a request has come, or more than that may take. It does not wait. */
bool connection_has_request(int socket);

/* Context: a thread of the connection's own. Takes over the socket, and is bounded in time. */
void connection_serve(struct website *site, int socket);

/* Tells a client to come back later, without waiting. */
void connection_turn_away(int socket);
