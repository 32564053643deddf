#include "consumer/log/sample_log.h"

#include "consumer/log/cursor.h"
#include "platform/os/clock.h"

#include <stdlib.h>
#include <sys/param.h>

#define PAST_NS (3600 * SECOND)

/* Each is what rows and dictionaries have grown by. */
enum {
	CHECKPOINT_BYTES = 2 << 20,
	STUCK_BYTES = 16 << 20,
	PAST_BYTES = 24 << 20,
};

static uint64_t grown_bytes(const struct sample_log *log)
{
	return log->rows * sizeof(struct row) + log->earlier_dictionary_bytes +
	       log->newest->dictionary->bytes;
}

bool sample_log_begin_block(struct sample_log *log, struct dictionary *dictionary)
{
	struct log_block *block = malloc(sizeof(*block)), *full = log->newest;

	if (!block)
		return false;
	atomic_init(&block->next, NULL);
	block->dictionary = dictionary;
	block->first = log->rows;
	block->grown_bytes = full ? grown_bytes(log) : 0;
	block->time_ns = clock_ns(CLOCK_REALTIME);
	if (full && full->dictionary != dictionary) {
		log->earlier_dictionary_bytes += full->dictionary->bytes;
		dictionary_seal(full->dictionary);
	}
	log->newest = block;
	if (full)
		full->next = block;
	else
		log->oldest = block;
	return true;
}

bool sample_log_append(struct sample_log *log, const struct row *row)
{
	if (log->rows - log->newest->first == LOG_BLOCK_ROWS &&
	    !sample_log_begin_block(log, log->newest->dictionary))
		return false;
	log->newest->rows[log->rows++ - log->newest->first] = *row;
	log->samples += row->kind != ROW_CHECKPOINT;
	return true;
}

struct log_mark sample_log_mark(const struct sample_log *log)
{
	return (struct log_mark){ log->rows, log->rows, clock_ns(CLOCK_REALTIME),
				  clock_ns(CLOCK_MONOTONIC) };
}

void sample_log_publish(struct sample_log *log, const struct log_mark *checkpoint)
{
	struct log_mark head = sample_log_mark(log);

	pthread_mutex_lock(&log->lock);
	log->head = head;
	log->grown_bytes = grown_bytes(log);
	if (checkpoint) {
		log->checkpoint = *checkpoint;
		log->checkpoint.state_end = head.row;
		log->grown_at_checkpoint = log->grown_bytes;
	}
	pthread_mutex_unlock(&log->lock);
}

bool sample_log_needs_checkpoint(const struct sample_log *log)
{
	return grown_bytes(log) - log->grown_at_checkpoint >= CHECKPOINT_BYTES;
}

static bool is_needed(const struct sample_log *log, const struct log_block *block)
{
	const struct log_block *next = block->next;

	if (!next || next->first > log->checkpoint.row ||
	    (log->past_keepers && next->grown_bytes + PAST_BYTES > log->grown_bytes &&
	     next->time_ns + PAST_NS > log->head.time_ns))
		return true;
	for (const struct cursor *cursor = log->cursors; cursor; cursor = cursor->next)
		if (cursor->block == block)
			return true;
	return false;
}

void sample_log_trim(struct sample_log *log)
{
	for (struct log_block *block; !is_needed(log, block = log->oldest); free(block)) {
		log->oldest = block->next;
		if (block->dictionary != log->oldest->dictionary)
			dictionary_free(block->dictionary);
	}
}

void sample_log_tend(struct sample_log *log)
{
	pthread_mutex_lock(&log->lock);
	for (struct cursor *cursor = log->cursors; cursor; cursor = cursor->next) {
		const struct log_block *block = cursor->block;
		uint64_t behind = block ? log->grown_bytes - block->grown_bytes : 0;

		if (behind >= STUCK_BYTES && cursor->is_behind)
			cursor_rescue(cursor);
		else if (behind >= CHECKPOINT_BYTES)
			cursor_wake(cursor, true);
	}
	sample_log_trim(log);
	pthread_mutex_unlock(&log->lock);
}

void sample_log_keep_past(struct sample_log *log, bool wants)
{
	pthread_mutex_lock(&log->lock);
	log->past_keepers += wants ? 1 : -1;
	sample_log_trim(log);
	pthread_mutex_unlock(&log->lock);
}
