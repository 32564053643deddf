/* wall.c - the wall event. It remembers the sample of each sleeping thread, so that later records
 * can add time to it without waking the thread. */
#include "consumer/consumer.h"
#include "consumer/events/sources.h"
#include "consumer/track.h"
#include "jvm/virtual.h"
#include "platform/os/thread.h"
#include "pprof/model.h"

#include <stdlib.h>
#include <string.h>

enum {
	FIRST_WITH_VIRTUAL_THREADS = 21
};

/* A thread's records travel through different rings, so one may be read a drain later than the
 * next. That is why time waits a drain for its sample, and a sleep that is over stays for one. */
struct sleep {
	uint32_t sample; /* in the open slice; zero if unknown */
	struct sample_header waiting;
	struct sample_header *in_spans; /* if it is in any: a record that has only those */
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

static struct sample_header *copy_spans(const struct sample_header *header)
{
	size_t size = header->span_words * sizeof(uint64_t);
	struct sample_header *copy = size ? malloc(sizeof(*copy) + size) : NULL;

	if (copy) {
		*copy = (struct sample_header){ .span_words = header->span_words };
		memcpy(copy + 1, sample_spans(header), size);
	}
	return copy;
}

static void add_time(struct track *track, struct sleep *sleep, const struct sample_header *header)
{
	struct sample_header *in_spans = sleep->in_spans;

	if (in_spans) {
		in_spans->count = header->count;
		in_spans->amount = header->amount;
		in_spans->time_ms = header->time_ms;
	}
	track_extend(track, sleep->sample, in_spans ?: header);
}

static void free_sleep(struct sleep *sleep)
{
	free(sleep->in_spans);
	free(sleep);
}

static void remember_sleep(struct track *track, const struct sample_header *header)
{
	bool is_asleep = sample_is_asleep(header) && header->tid;
	struct sleep *sleep = is_asleep ? sleep_of(track, header) : NULL;

	if (!sleep)
		return;
	sleep->sample = track->slice.profile->last_sample;
	free(sleep->in_spans);
	sleep->in_spans = copy_spans(header);
}

static void extend_sleep(struct track *track, const struct sample_header *header)
{
	struct sleep *sleep = sleep_of(track, header);

	if (!sleep) {
		track_lose(track, header);
	} else if (sleep->sample) {
		add_time(track, sleep, header);
	} else {
		sleep->waiting.count += header->count;
		sleep->waiting.amount += header->amount;
		sleep->waiting.time_ms = header->time_ms;
	}
}

static bool take_without_trace(struct track *track, const struct sample_header *header)
{
	if (header->state == SAMPLE_STATE_STILL_SLEEPING)
		extend_sleep(track, header);
	else if (header->state == SAMPLE_STATE_UNREACHABLE)
		track_add_marked(track, header, "[unsampled]");
	return header->state >= SAMPLE_STATE_STILL_SLEEPING;
}

static void add_waiting(struct track *track, struct sleep *sleep)
{
	if (!sleep->sample)
		track_lose(track, &sleep->waiting);
	else if (sleep->waiting.count)
		add_time(track, sleep, &sleep->waiting);
	sleep->waiting = (struct sample_header){ 0 };
}

static bool drop_if_over(uint64_t key, void *value, void *track)
{
	struct sleep *sleep = value;

	(void)key;
	if (!sleep->is_over)
		return false;
	add_waiting(track, sleep);
	free_sleep(sleep);
	return true;
}

static void settle_sleeps(struct track *track)
{
	map_remove_if(sleeps_of(track), drop_if_over, track);
	map_for_each(entry, sleeps_of(track)) {
		struct sleep *sleep = entry->value;
		pid_t tid = (pid_t)(entry->key >> 32);

		if (sleep->sample || sleep->has_waited)
			add_waiting(track, sleep);
		sleep->has_waited = true;
		sleep->is_over =
			sampler_wall_serial(&track->consumer->sampler, tid) != (uint32_t)entry->key;
	}
}

static void forget_sleeps(struct track *track)
{
	map_for_each(entry, sleeps_of(track))
		free_sleep(entry->value);
	map_clear(sleeps_of(track));
}

static bool is_marked(uint32_t sample, void *marks)
{
	return ((const uint32_t *)marks)[sample];
}

/* Returns the new id for each old one, or NULL. */
static uint32_t *copy_samples(const struct map *sleeps, const struct profile *from,
			      struct profile *into)
{
	uint32_t *ids = calloc(from->samples.count + 1, sizeof(*ids));
	struct profile_part part = {
		.keep = is_marked, .context = ids, .new_ids = ids, .without_times = true
	};
	struct profile_info info = into->info;
	struct error error;

	if (!ids)
		return NULL;
	map_for_each(entry, sleeps)
		ids[((struct sleep *)entry->value)->sample] = true;
	ids[0] = 0;

	int err = profile_merge_part(into, from, &part, &error);

	into->info = info;
	for (uint32_t sample = 1; sample <= into->samples.count; sample++)
		memset(profile_values_of(into, sample), 0, into->type_count * sizeof(int64_t));
	memset(into->magnitudes, 0, sizeof(into->magnitudes));
	if (!err)
		return ids;
	free(ids);
	return NULL;
}

/* Copies the remembered samples, with no time in them, into the next slice. */
static void carry_sleeps(struct track *track, const struct profile *closed)
{
	struct map *sleeps = sleeps_of(track);
	struct profile *next = track->slice.profile;
	uint32_t *ids = next && sleeps->count > 0 ? copy_samples(sleeps, closed, next) : NULL;

	if (!ids) {
		forget_sleeps(track);
		return;
	}
	map_for_each(entry, sleeps) {
		struct sleep *sleep = entry->value;

		sleep->sample = ids[sleep->sample];
	}
	free(ids);
}

const struct source wall_source = {
	.state_size = sizeof(struct wall_state),
	.ask_for_signals = ask_for_signals,
	.job = &(const struct jvm_job){ FIRST_WITH_VIRTUAL_THREADS, sample_unmounted },
	.take = take_without_trace,
	.added = remember_sleep,
	.after_round = settle_sleeps,
	.after_cut = carry_sleeps,
	.stop = forget_sleeps,
};
