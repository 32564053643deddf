/* server.h - `listen`: admits a bounded number of HTTP clients. Context: thread.
 * The calls mean what those of struct net_plugin do. */
#pragma once

#include "net/net.h"

struct server;

int server_open(const struct net_host *host, struct server **server, struct error *error);
int server_start(struct server *server, struct error *error);
/* Begins to stop, without waiting: scrapes end early, with what they have. */
void server_interrupt(struct server *server);
bool server_stop(struct server *server, uint64_t deadline_ns);
void server_abandon(struct server *server);
