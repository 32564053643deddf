/* net.h - what passes between libsigwalk.so and its plug-in for `listen` and `push`.
 *
 * The plug-in keeps libcurl and libmicrohttpd out of every other host. It links its own copy of the
 * code that has no state, and reaches the rest through this table. Context: any thread. */
#pragma once

#include "consumer/consumer.h"
#include "control/bundle.h"
#include "options/options.h"
#include "store/store.h"

#define NET_LIBRARY "libsigwalk-net.so"

struct net_counters {
	_Atomic uint64_t scrapes;
	_Atomic uint64_t pushed, push_failures, push_dropped;
};

struct continuous;
struct recording;

/* It and all that it points to outlive the plug-in's threads. */
struct net_host {
	const struct options *options; /* with `service` filled in */
	struct continuous *continuous;
	const struct store_counters *store_counters;
	struct net_counters *counters;

	/* These are the functions of the same names. */
	int (*recording_start)(const struct sampling *wants, struct recording **recording,
			       struct error *error);
	struct bundle (*recording_take)(struct recording *recording);
	int (*recording_copy)(struct recording *recording, struct bundle *copy,
			      struct error *error);
	struct bundle (*recording_stop)(struct recording *recording);
	int (*continuous_recent)(struct continuous *continuous, enum event event, uint64_t span_ns,
				 struct profile **profile, struct error *error);
	void (*identity_describe)(struct profile *profile, const struct options *options);
	void (*consumer_status)(struct consumer_status *status);
};

struct net;

/* The plug-in's one export, named sigwalk_net. */
struct net_plugin {
	const char *version; /* first in every version */
	/* Checks every setting, and takes the port; nothing runs yet. */
	int (*open)(const struct net_host *host, struct net **net, struct error *error);
	int (*start)(struct net *net, struct error *error);
	/* Frees it, started or not. False if a thread is still running at the CLOCK_MONOTONIC
	 * deadline: the net_host must then be left as it is. */
	bool (*stop)(struct net *net, uint64_t deadline_ns);
	/* In the child of a fork: closes the inherited sockets. */
	void (*abandon)(struct net *net);
};
