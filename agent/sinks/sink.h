/* sink.h - somewhere that a recording's samples go. Each sink has a cursor and a thread of its own,
 * so one that is stuck holds up only itself. Context: any thread of ours. */
#pragma once

#include "agent/sinks/uplink.h"
#include "agent/store/store.h"
#include "agent/stream/stream.h"
#include "control/options/options.h"
#include "platform/base/writer.h"
#include "platform/os/outage.h"

enum sink_place {
	SINK_FILE,
	SINK_PUSH,
	SINK_OTLP,
	SINK_LISTEN,
	SINK_WINDOWS,
	SINK_PLACES,
	/* The subscription's other cursors. */
	CURSOR_OF_JOURNAL = SINK_PLACES,
	CURSOR_TO_RECORD,
	CURSOR_TO_OWNER,
};

_Static_assert((int)CURSOR_TO_OWNER < (int)SUBSCRIPTION_CURSORS, "each has its place");

struct sink {
	struct recording *recording;	      /* NULL if that has no such sink */
	const char *name;		      /* of its thread */
	uint64_t stop_timeout_ns;	      /* how long `stop` waits for it */
	bool is_dormant;		      /* for the consumer, once the recording has started */
	const struct sink_kind *_Atomic kind; /* NULL until its thread has set `state` */
	struct cursor cursor;
	void *state;			 /* the kind's own, zeroed at first */
	atomic_uint has_opened, is_done; /* flags to wait for */
	int open_err;
	atomic_bool is_waiting; /* to open; it publishes `obstacle` */
	struct error obstacle;

	pthread_mutex_t lock; /* for `held`; never held over a disk or a network */
	struct bundle held;   /* taken from the cursor by someone who only wanted a copy */
};

struct sink_kind {
	size_t state_size;
	bool runs_unopened; /* it has one more try, at the end */

	/* Checks what can be checked: a directory, a port, a token. */
	int (*open)(struct sink *sink, struct error *error);
	/* Until the subscription is over and the last samples have gone. */
	void (*run)(struct sink *sink);
	/* Frees what its state points to, whether it ran or opened or not. May be NULL. */
	void (*clear)(struct sink *sink);
	/* Lines of "name value". May be NULL. */
	void (*print_status)(const struct sink *sink, struct writer *out);
};

struct push_counters {
	_Atomic uint64_t accepted, failures, dropped;
};

struct net_counters {
	_Atomic uint64_t scrapes;
	struct push_counters push, otlp;
};

/* All that one set of options asked for, from its start to its files. */
struct recording {
	struct options options; /* finished, and with `service` filled in */
	struct subscription subscription;
	struct sink sinks[SINK_PLACES];
	struct cursor journal; /* the second of the windows sink */
	atomic_uint journal_waiters;
	_Atomic uint64_t
		past_from_ns; /* since the epoch; zero unless it has the log keep the recent past */
	struct store_counters store_counters;
	struct net_counters net_counters;

	/* The consumer's: see ownership.h. */
	struct uplink to_record, to_owner;
	struct tree *tree;
	bool owns_outputs, has_port, is_in_own_service;
	atomic_bool drops_held; /* `record` has what its file sink has gathered */
	struct outage want_of_threads;

	atomic_uint is_decided; /* a flag to wait for: it has started, or failed to */
	bool has_failed;
	struct recording *earlier; /* until it starts; it takes over that one's samples */
	atomic_uint references, sinks_at_work;
	atomic_bool is_stopped; /* by someone who waits to be told how it went */
	atomic_uint *busy;	/* counts what an exit waits for */

	/* The engine's. */
	bool is_unwritten; /* the program stopped it in vain, and may still dump it */
	unsigned id;	   /* zero while it is starting */
	struct recording *older;
};

#define for_each_sink(sink, owner)                                                                 \
	for (struct sink * (sink) = (owner)->sinks; (sink) < (owner)->sinks + SINK_PLACES;         \
	     (sink)++)                                                                             \
		if ((sink)->recording)

/* These wait until a CLOCK_MONOTONIC deadline, and are false once the subscription is over. The
 * first also ends when the cursor is woken. The second goes on, after gathering its rows. */
bool sink_wait(struct sink *sink, uint64_t deadline_ns);
bool sink_rest(struct sink *sink, uint64_t deadline_ns);

/* Holding the sink's lock: adds all that was sampled until now to `held`. */
void sink_gather(struct sink *sink);

/* Hands over all that was sampled since the last call. */
struct bundle sink_take(struct sink *sink);

/* Adds the same to `copy`, and keeps it. */
int sink_copy(struct sink *sink, struct bundle *copy, struct error *error);

/* Gives up on its samples: the cursor reads no more. */
void sink_detach(struct sink *sink);

/* A line for print_status. The value may hold any bytes. */
void sink_print_field(struct writer *out, const char *name, const char *value);
