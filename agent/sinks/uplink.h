/* uplink.h - sends a recording's rows to another process: the `sigwalk record` that launched this
 * program, or the owner of its tree's outputs. Context: the consumer.
 *
 * No handler runs when a process calls exec or _exit, or dies of a signal, so only what has already
 * left it is safe. It never waits for an answer, and only at its end for room. */
#pragma once

#include "agent/stream/stream.h"
#include "control/channel.h"

enum uplink_phase {
	UPLINK_UNUSED, /* the recording has none */
	UPLINK_READY,
	UPLINK_CONNECTED,
	/* The rest are ends. */
	UPLINK_DELIVERED,
	UPLINK_UNANSWERED, /* nobody listens at its address */
	UPLINK_CUT_OFF,	   /* the receiver has all that lies before its cursor */
	UPLINK_REFUSED,	   /* the receiver is stuck, or cannot be trusted */
};

struct uplink {
	_Atomic enum uplink_phase phase;
	bool is_for_owner;
	bool is_eager;	 /* it connects before it has a sample */
	bool was_merged; /* says `record`, as it cuts it off: its rows are in the file of all */
	struct cursor cursor;	   /* at the first row that has not been delivered */
	struct log_mark delivered; /* the same place, with its time */

	char address[CHANNEL_NAME_SIZE];
	const char *secret;
	int socket; /* negative if there is none */
	struct batch_encoder encoder;
	struct writer unsent;
	size_t sent;
	struct log_mark unsent_end;
	uint64_t due_ns, samples_sent;
};

/* Context: any thread, for these two. `text` is an option's value, "NAME:SECRET", and lasts. */
void uplink_prepare(struct uplink *uplink, const char *text, unsigned events);
/* For log_to_collector. */
void uplink_log(const char *text, const char *line);

/* Sends what is due, or with `is_asked` all, or the last once the subscription is over. Returns how
 * long it may rest. */
uint64_t uplink_tend(struct uplink *uplink, struct subscription *subscription, bool is_asked);

/* Ends the connection, if no batch is half sent. What is left then goes to a new one. */
bool uplink_start_again(struct uplink *uplink);

/* Waits a moment for a `record` that has cut it off to write its files. */
void uplink_await_hang_up(const struct uplink *uplink);
void uplink_close(struct uplink *uplink);

/* Context: any thread. How long rows wait before they are sent. A young recording holds on to them
 * for less. */
uint64_t uplink_pause(const struct subscription *subscription);
