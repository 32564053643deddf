/* sample_log.h - every sample since the slowest cursor, as rows in blocks that only grow.
 *
 * The consumer appends with no lock. From time to time it makes a checkpoint: the rows before one
 * hold all that was sampled until then, and those after it say how things stood. Profiles begin and
 * end at checkpoints, so each sample is in exactly one of a cursor's profiles. */
#pragma once

#include "consumer/log/dictionary.h"
#include "consumer/log/row.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	LOG_BLOCK_ROWS = 1024
};

struct log_block {
	struct log_block *_Atomic next; /* set once its rows are all there */
	struct dictionary *dictionary;
	uint64_t first; /* the number of its first row */
	/* When it was begun: the size that the log had grown by, and the time since the epoch. */
	uint64_t grown_bytes, time_ns;
	struct row rows[LOG_BLOCK_ROWS];
};

/* A place in the log. */
struct log_mark {
	uint64_t row;
	uint64_t state_end; /* at a checkpoint: the row after those that say how things stood */
	uint64_t time_ns, monotonic_ns;
};

/* A zeroed one is not open yet. */
struct sample_log {
	/* The consumer's. */
	struct log_block *newest;
	uint64_t rows;
	uint64_t samples; /* rows other than ROW_CHECKPOINT */
	uint64_t earlier_dictionary_bytes, grown_at_checkpoint;

	/* For the rest. It is held only to copy marks and to link, but for sample_log_tend. */
	pthread_mutex_t lock;
	struct log_block *oldest;
	struct log_mark head, checkpoint; /* the latest of each */
	struct cursor *cursors;
	unsigned past_keepers;
	uint64_t grown_bytes; /* at the head */
};

/* Context: the consumer, down to sample_log_tend. */

/* Later rows refer to `dictionary`, which it takes over if that is new. The first call opens the
 * log. False, and nothing has changed, when out of memory. */
bool sample_log_begin_block(struct sample_log *log, struct dictionary *dictionary);

/* False when out of memory. */
bool sample_log_append(struct sample_log *log, const struct row *row);

/* The place after the newest row. */
struct log_mark sample_log_mark(const struct sample_log *log);
/* Lets cursors read all rows so far. `checkpoint` is NULL, or where the latest one began. */
void sample_log_publish(struct sample_log *log, const struct log_mark *checkpoint);

/* Whether it has grown so far since the last checkpoint that cursors should catch up. */
bool sample_log_needs_checkpoint(const struct sample_log *log);
/* Straight after a checkpoint: wakes the cursors that are behind, adds up the rows of those that
 * are stuck, and frees what nobody needs. */
void sample_log_tend(struct sample_log *log);

/* Context: any thread of ours, for the rest. */

/* While any caller wants it, the last hour is kept, or as much of it as fits. */
void sample_log_keep_past(struct sample_log *log, bool wants);

/* Holding the lock: frees the blocks that neither a cursor nor the past needs. */
void sample_log_trim(struct sample_log *log);
