/* wall.c - the wall event. It remembers the sample of each sleeping thread, so that later records
 * can add time to it without waking the thread. */
#include "consumer/consumer.h"
#include "consumer/events/sources.h"
#include "consumer/track.h"
#include "jvm/virtual.h"
#include "platform/os/thread.h"

#include <stdlib.h>
#include <sys/param.h>

/* A thread's records travel through different rings, so one may be read a drain later than the
 * next. That is why time waits a drain for its sample, and a sleep that is over stays for one. */
struct sleep {
	struct row row; /* the time that is not in the log yet; its stack is zero if unknown */
	bool has_waited, is_over;
};

struct wall_state {
	struct map sleeps; /* by tid and serial */
};

static void ask_for_signals(struct sampler_config *signals, uint64_t interval)
{
	signals->wall_interval_ns = interval;
}

static uint64_t sample_unmounted(JNIEnv *jni, const struct jvm_job_config *config)
{
	uint64_t rest_ns = virtual_sample(jni, config->is_on ? config->interval : 0);

	return config->is_on ? rest_ns : THREAD_FOR_EVER;
}

static struct map *sleeps_of(const struct track *track)
{
	return &((struct wall_state *)track->state)->sleeps;
}

static struct sleep *sleep_of(struct track *track, const struct sample_header *header)
{
	uint64_t key = (uint64_t)header->tid << 32 | header->serial;
	struct sleep *sleep = map_get(sleeps_of(track), key);

	if (sleep)
		return sleep;
	sleep = calloc(1, sizeof(*sleep));
	if (sleep && map_put(sleeps_of(track), key, sleep))
		return sleep;
	free(sleep);
	return NULL;
}

static void append_time(struct track *track, struct sleep *sleep)
{
	if (sleep->row.count)
		track_append(track, sleep->row);
	sleep->row.count = 0;
}

static void remember_sleep(struct track *track, const struct sample_header *header,
			   const struct row *row)
{
	bool is_asleep = sample_is_asleep(header) && header->tid;
	struct sleep *sleep = is_asleep ? sleep_of(track, header) : NULL;

	if (!sleep)
		return;
	sleep->row.stack = row->stack;
	sleep->row.labels = row->labels;
	sleep->row.span = row->span;
}

/* A thread that sleeps on is one row with a length. */
static void extend_sleep(struct track *track, const struct sample_header *header)
{
	struct sleep *sleep = sleep_of(track, header);

	if (!sleep) {
		track_append(track, track_row_of(track, header));
		return;
	}

	struct row *row = &sleep->row;
	int64_t first_ms = MIN((int64_t)row->time_ms - row->length_ms, header->time_ms);
	int64_t last_ms = MAX((int64_t)row->time_ms, header->time_ms);

	if (last_ms - first_ms > ROW_MAX_LENGTH_MS || header->count > UINT32_MAX - row->count)
		append_time(track, sleep);
	if (!row->count) {
		first_ms = last_ms = header->time_ms;
		row->amount = 0;
	}
	row->event = track->event;
	row->time_ms = (uint64_t)last_ms;
	row->length_ms = (uint64_t)(last_ms - first_ms);
	row->count += header->count;
	row->amount += header->amount;
}

static bool take_without_trace(struct track *track, const struct sample_header *header)
{
	if (header->state == SAMPLE_STATE_STILL_SLEEPING)
		extend_sleep(track, header);
	else if (header->state == SAMPLE_STATE_UNREACHABLE)
		track_add_marked(track, header, "[unsampled]");
	return header->state >= SAMPLE_STATE_STILL_SLEEPING;
}

static bool drop_if_over(uint64_t key, void *value, void *track)
{
	struct sleep *sleep = value;

	(void)key;
	if (!sleep->is_over)
		return false;
	append_time(track, sleep);
	free(sleep);
	return true;
}

static void settle_sleeps(struct track *track)
{
	map_remove_if(sleeps_of(track), drop_if_over, track);
	map_for_each(entry, sleeps_of(track)) {
		struct sleep *sleep = entry->value;
		pid_t tid = (pid_t)(entry->key >> 32);

		if (!sleep->row.stack && sleep->has_waited)
			append_time(track, sleep);
		sleep->has_waited = true;
		sleep->is_over =
			sampler_wall_serial(&track->consumer->sampler, tid) != (uint32_t)entry->key;
	}
}

static void forget_sleeps(struct track *track)
{
	map_for_each(entry, sleeps_of(track))
		free(entry->value);
	map_clear(sleeps_of(track));
}

static void flush_sleeps(struct track *track)
{
	map_for_each(entry, sleeps_of(track))
		if (((struct sleep *)entry->value)->row.stack)
			append_time(track, entry->value);
}

static void carry_sleeps(struct track *track)
{
	map_for_each(entry, sleeps_of(track))
		track_carry(track, &((struct sleep *)entry->value)->row);
}

const struct source wall_source = {
	.state_size = sizeof(struct wall_state),
	.ask_for_signals = ask_for_signals,
	.job = &(const struct jvm_job){ VIRTUAL_FIRST_JDK, sample_unmounted },
	.take = take_without_trace,
	.added = remember_sleep,
	.after_round = settle_sleeps,
	.flush = flush_sleeps,
	.carry = carry_sleeps,
	.stop = forget_sleeps,
};
