/* cursor.h - one reader's place in the log. Context: any thread of ours.
 *
 * A reader does its own work, on its own thread: it either adds rows up into profiles, or encodes
 * them. Only when it is stuck far behind does the consumer add them up for it, which bounds the
 * log's memory and keeps the totals. */
#pragma once

#include "consumer/log/batch.h"
#include "consumer/log/sample_log.h"
#include "platform/os/waiting.h"

/* Zeroed but for the first two and the builder's choices, it is ready to be opened. */
struct cursor {
	unsigned events;    /* EVENT_BITs */
	bool takes_foreign; /* the rows of the whole process tree */
	struct semaphore wake;
	atomic_bool is_behind; /* its reader should read now */
	atomic_size_t largest; /* bytes of the largest profile that it has gathered */

	/* For these. It is never held over a disk or a network. */
	pthread_mutex_t lock;
	struct builder builder;
	struct log_block *_Atomic block; /* NULL unless there is more to read */
	uint64_t row, encoded_row;
	struct log_mark since; /* the start of what it has yet to hand over */

	/* Under the log's lock. */
	struct sample_log *log;
	struct cursor *next;
	atomic_bool has_end;
	struct log_mark end;
};

/* At the latest checkpoint. */
void cursor_open(struct cursor *cursor, struct sample_log *log);
/* For the samples from a time since the epoch, or from the oldest that are kept, until `end`.
 * Without an end it goes on. False if none of that is kept. */
bool cursor_open_past(struct cursor *cursor, struct sample_log *log, uint64_t from_ns,
		      const struct log_mark *end);
/* It is to read nothing after that checkpoint. Wakes its reader. */
void cursor_end_at(struct cursor *cursor, const struct log_mark *checkpoint);
/* Drops what it has not handed over. It may be closed already, or never have been opened. */
void cursor_close(struct cursor *cursor);

/* Adds up the rows until the latest checkpoint, so that the log need not keep them. */
void cursor_gather(struct cursor *cursor);
/* Hands over, on failure too, a profile for each event from where the last ended until the latest
 * checkpoint. Nothing, once it has handed over its end. */
int cursor_take(struct cursor *cursor, struct bundle *bundle, struct error *error);

/* Makes a batch of the new rows in each event's encoder; events may share one. `summed` gets what
 * the consumer has added up in place of the rows before those, which is seldom anything. The
 * cursor stays where it is, and the result is the place after the batch. */
struct log_mark cursor_encode(struct cursor *cursor,
			      struct batch_encoder *const encoders[EVENT_COUNT],
			      struct bundle *summed);
void cursor_skip_to(struct cursor *cursor, const struct log_mark *mark);
/* Moves it to where another stands, and drops what it has. Its next profile begins at `since`. */
void cursor_follow(struct cursor *cursor, struct cursor *leader, const struct log_mark *since);

/* Ends a wait for `wake`. */
void cursor_wake(struct cursor *cursor, bool is_behind);
/* Context: the consumer, holding the log's lock. cursor_gather, unless its reader is at work. */
void cursor_rescue(struct cursor *cursor);
