#include "consumer/log/cursor.h"

#include "platform/os/clock.h"

#include <sys/param.h>

struct rows {
	struct log_block *block;
	uint64_t at, end;
	unsigned events;
	bool takes_foreign;
};

/* NULL after the last. Only the cursor's own block pins the log, and that is no later. */
static const struct row *next_row(struct rows *rows)
{
	while (rows->at < rows->end) {
		for (struct log_block *next; (next = rows->block->next) && next->first <= rows->at;)
			rows->block = next;

		const struct row *row = &rows->block->rows[rows->at++ - rows->block->first];

		if (rows->events & EVENT_BIT(row->event) &&
		    (rows->takes_foreign || !row->is_foreign))
			return row;
	}
	return NULL;
}

static struct rows rows_until(const struct cursor *cursor, uint64_t end)
{
	return (struct rows){ cursor->block, cursor->row, end, cursor->events,
			      cursor->takes_foreign };
}

static void move_past(struct cursor *cursor, const struct rows *rows)
{
	cursor->row = rows->at;
	cursor->block = rows->block;
}

/* Holding the log's lock. */
static void enter(struct cursor *cursor, struct sample_log *log, struct log_block *block)
{
	cursor->log = log;
	cursor->block = block;
	cursor->next = log->cursors;
	log->cursors = cursor;
}

void cursor_open(struct cursor *cursor, struct sample_log *log)
{
	pthread_mutex_lock(&log->lock);

	struct log_block *block = log->oldest;

	cursor->since = log->checkpoint;
	cursor->row = log->checkpoint.row;
	while (block->next && block->next->first <= cursor->row)
		block = block->next;
	enter(cursor, log, block);
	pthread_mutex_unlock(&log->lock);
}

bool cursor_open_past(struct cursor *cursor, struct sample_log *log, uint64_t from_ns,
		      const struct log_mark *end)
{
	pthread_mutex_lock(&log->lock);

	struct log_block *block = log->oldest;
	struct log_mark until = end ? *end : log->checkpoint;

	/* A row is never older than its sample, so the blocks that were full by then hold none. */
	while (block->next && block->next->time_ns < from_ns && block->next->first <= until.row)
		block = block->next;
	from_ns = MIN(MAX(from_ns, block->time_ns), until.time_ns);
	cursor->builder.from_ms = (int64_t)(from_ns / MILLISECOND);
	cursor->since =
		(struct log_mark){ .time_ns = from_ns,
				   .monotonic_ns = until.monotonic_ns - (until.time_ns - from_ns) };
	cursor->row = block->first;
	cursor->has_end = true;
	cursor->end = until;
	if (block->first <= until.row)
		enter(cursor, log, block);
	pthread_mutex_unlock(&log->lock);
	return cursor->log;
}

void cursor_end_at(struct cursor *cursor, const struct log_mark *checkpoint)
{
	struct sample_log *log = cursor->log;

	pthread_mutex_lock(&log->lock);
	cursor->has_end = true;
	cursor->end = *checkpoint;
	pthread_mutex_unlock(&log->lock);
	cursor_wake(cursor, false);
}

void cursor_close(struct cursor *cursor)
{
	struct sample_log *log = cursor->log;

	if (!log)
		return;
	pthread_mutex_lock(&cursor->lock);
	builder_clear(&cursor->builder);
	pthread_mutex_lock(&log->lock);
	cursor->block = NULL;
	for (struct cursor **link = &log->cursors; *link; link = &(*link)->next) {
		if (*link == cursor) {
			*link = cursor->next;
			break;
		}
	}
	sample_log_trim(log);
	pthread_mutex_unlock(&log->lock);
	pthread_mutex_unlock(&cursor->lock);
}

/* How far a cursor may read. */
struct limit {
	struct log_mark mark;
	bool is_end;
};

static struct limit limit_at(const struct cursor *cursor, const struct log_mark *latest)
{
	return (struct limit){ cursor->has_end ? cursor->end : *latest, cursor->has_end };
}

static struct limit read_limit(const struct cursor *cursor, const struct log_mark *latest)
{
	pthread_mutex_lock(&cursor->log->lock);

	struct limit limit = limit_at(cursor, latest);

	pthread_mutex_unlock(&cursor->log->lock);
	return limit;
}

static void add_rows(struct cursor *cursor, struct rows *rows, bool with_levels)
{
	for (const struct row *row; (row = next_row(rows));)
		if (with_levels || row->kind != ROW_LEVEL)
			builder_add(&cursor->builder, rows->block->dictionary, row);
}

/* The cursor stays before the checkpoint's own rows, which begin the next profile too. */
static void add_state(struct cursor *cursor, const struct log_mark *checkpoint, bool with_levels)
{
	struct rows state = rows_until(cursor, checkpoint->state_end);

	state.at = MAX(state.at, checkpoint->row);
	add_rows(cursor, &state, with_levels);
}

static void add_up(struct cursor *cursor, struct limit limit, bool with_levels)
{
	struct rows rows = rows_until(cursor, limit.mark.row);

	cursor->is_behind = false;
	if (!cursor->block)
		return;
	/* The main binary must be the first mapping, and it may begin between checkpoints. */
	if (cursor->since.state_end == cursor->since.row)
		add_state(cursor, &limit.mark, false);
	add_rows(cursor, &rows, false);
	move_past(cursor, &rows);
	if (with_levels || limit.is_end)
		add_state(cursor, &limit.mark, true);
	cursor->largest = bundle_largest(&cursor->builder.bundle);
	if (limit.is_end)
		cursor->block = NULL;
}

void cursor_gather(struct cursor *cursor)
{
	pthread_mutex_lock(&cursor->lock);
	add_up(cursor, read_limit(cursor, &cursor->log->checkpoint), false);
	pthread_mutex_unlock(&cursor->lock);
}

void cursor_rescue(struct cursor *cursor)
{
	if (pthread_mutex_trylock(&cursor->lock) != 0)
		return;
	/* A batch that is on its way must not be counted again. */
	cursor->row = MAX(cursor->row, cursor->encoded_row);
	add_up(cursor, limit_at(cursor, &cursor->log->checkpoint), false);
	pthread_mutex_unlock(&cursor->lock);
}

static struct profile_info time_between(const struct log_mark *since, const struct log_mark *until)
{
	return (struct profile_info){ .time_ns = (int64_t)since->time_ns,
				      .duration_ns = (int64_t)(until->monotonic_ns -
							       since->monotonic_ns) };
}

static int hand_over(struct cursor *cursor, const struct log_mark *until, struct bundle *bundle,
		     struct error *error)
{
	struct profile_info covered = time_between(&cursor->since, until);
	int err = builder_take(&cursor->builder, bundle, error);

	bundle_cover(bundle, &covered);
	return err;
}

int cursor_take(struct cursor *cursor, struct bundle *bundle, struct error *error)
{
	*bundle = (struct bundle){ 0 };
	if (!cursor->log)
		return 0;
	pthread_mutex_lock(&cursor->lock);

	struct limit limit = read_limit(cursor, &cursor->log->checkpoint);

	add_up(cursor, limit, true);

	int err = hand_over(cursor, &limit.mark, bundle, error);

	cursor->since = limit.mark;
	cursor->largest = 0;
	pthread_mutex_unlock(&cursor->lock);
	return err;
}

struct log_mark cursor_encode(struct cursor *cursor,
			      struct batch_encoder *const encoders[EVENT_COUNT],
			      struct bundle *summed)
{
	pthread_mutex_lock(&cursor->lock);

	struct limit limit = read_limit(cursor, &cursor->log->head);
	struct profile_info covered = time_between(&cursor->since, &limit.mark);
	struct rows rows = rows_until(cursor, cursor->block ? limit.mark.state_end : 0);

	cursor->is_behind = false;
	hand_over(cursor, &limit.mark, summed, &(struct error){ "" });
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (cursor->events & EVENT_BIT(event))
			batch_begin(encoders[event], &covered, cursor->builder.keeps_times);
	for (const struct row *row; (row = next_row(&rows));)
		batch_add(encoders[row->event], rows.block->dictionary, row);
	cursor->encoded_row = limit.mark.row = limit.mark.state_end;
	pthread_mutex_unlock(&cursor->lock);
	return limit.mark;
}

void cursor_skip_to(struct cursor *cursor, const struct log_mark *mark)
{
	pthread_mutex_lock(&cursor->lock);

	struct log_block *block = cursor->block;

	cursor->row = MAX(cursor->row, mark->row);
	for (struct log_block *next; block && (next = block->next) && next->first <= cursor->row;)
		block = next;
	cursor->block = block;
	pthread_mutex_unlock(&cursor->lock);
}

void cursor_follow(struct cursor *cursor, struct cursor *leader, const struct log_mark *since)
{
	pthread_mutex_lock(&cursor->lock);
	builder_clear(&cursor->builder);
	pthread_mutex_lock(&cursor->log->lock);
	cursor->block = leader->block;
	cursor->encoded_row = cursor->row = leader->row;
	cursor->since = *since;
	pthread_mutex_unlock(&cursor->log->lock);
	pthread_mutex_unlock(&cursor->lock);
}

void cursor_wake(struct cursor *cursor, bool is_behind)
{
	if (is_behind)
		cursor->is_behind = true;
	if (!cursor->wake.count)
		thread_post(&cursor->wake);
}
