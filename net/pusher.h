/* pusher.h - `push`: sends profiles to Pyroscope, and rides out its outages. Context: thread.
 * The calls mean what those of struct net_plugin do. */
#pragma once

#include "net/net.h"

struct pusher;

int pusher_open(const struct net_host *host, struct pusher **pusher, struct error *error);
int pusher_start(struct pusher *pusher, struct error *error);
/* Sends what is left, for as long as the server takes it. */
bool pusher_stop(struct pusher *pusher, uint64_t deadline_ns);
