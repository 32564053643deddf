#include "consumer/events/wall_causes.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "pprof/profile.h"

#include <sys/param.h>

enum {
	LIBC_FRAMES = 4 /* from a lock's function to its system call, at most */
};

void wall_causes_add_throttle(struct throttles *throttles, struct track *track,
			      const struct sample_header *header)
{
	const struct throttling *found = (const struct throttling *)(header + 1);

	throttles->all[throttles->count++ % THROTTLES_KEPT] =
		(struct throttle){ header->time_ms - (int64_t)(found->length_ns / MILLISECOND),
				   header->time_ms };
	pause_rows_add(track->consumer,
		       (struct pause){ .start_ns = (int64_t)(found->end_ns - found->length_ns),
				       .duration_ns = (int64_t)found->length_ns,
				       .count = (int64_t)MAX(found->periods, 1),
				       .kind = PAUSE_THROTTLING,
				       .throttled_ns = (int64_t)found->throttled_ns },
		       "throttled by the cgroup", "");
}

uint32_t wall_causes_count_throttled(const struct throttles *throttles, const struct row *row,
				     uint64_t interval_ns)
{
	int64_t to_ms = (int64_t)row->time_ms, overlap_ms = 0;
	int64_t from_ms = to_ms - (int64_t)MAX(row->amount / MILLISECOND, 1);

	for (size_t i = 0; i < MIN(throttles->count, THROTTLES_KEPT); i++)
		overlap_ms += MAX(MIN(to_ms, throttles->all[i].to_ms) -
					  MAX(from_ms, throttles->all[i].from_ms),
				  0);
	return (uint32_t)MIN(((uint64_t)overlap_ms * MILLISECOND + interval_ns / 2) / interval_ns,
			     row->count);
}

/* The JDK's native methods that wait of their own accord say so in their names. */
bool wall_causes_yields_to_pauses(const struct track *track, const struct sample_header *header,
				  const struct stack *stack)
{
	static const char *const waits[] = { ".sleep", ".wait", ".park", ".take" };
	const struct naming *naming = &track->consumer->naming;

	if (header->flags & SAMPLE_AT_BARRIER)
		return true;
	for (size_t i = 0; header->flags & SAMPLE_IN_VM && i < stack->count; i++) {
		const struct frame_fields *fields =
			entry_data(dictionary_at(naming->dictionary, stack->frames[i]));

		if (fields->kind == FRAME_INTERPRETED || fields->kind == FRAME_COMPILED)
			return true;
		if (fields->kind != FRAME_JNI)
			continue;
		for (size_t wait = 0; wait < ARRAY_COUNT(waits); wait++)
			if (strstr(naming_name_of(naming, stack->frames[i]), waits[wait]))
				return false;
		return true;
	}
	return false;
}

bool wall_causes_is_in_lock_call(const struct track *track, const struct stack *stack)
{
	for (size_t i = 0; i < MIN(stack->count, LIBC_FRAMES); i++) {
		const char *name = naming_name_of(&track->consumer->naming, stack->frames[i]);

		if (strstr(name, "pthread_rwlock_") ||
		    (strstr(name, "pthread_mutex_") && !strstr(name, "unlock")))
			return true;
	}
	return false;
}

static bool is_of_sleep(const char *key)
{
	return strcmp(key, "state") == 0 || strcmp(key, "blocked") == 0 ||
	       strcmp(key, "pinned") == 0 || strcmp(key, LABEL_AWAITED) == 0;
}

uint32_t wall_causes_label(struct track *track, uint32_t labels, enum cause cause,
			   const struct blame *blame)
{
	if (!labels || !cause_table[cause].waits_for)
		return labels;

	struct dictionary *dictionary = track->consumer->naming.dictionary;
	const struct entry *entry = dictionary_at(dictionary, labels);
	struct writer *out = writer_rewind(&track->consumer->texts);
	bool is_awake = cause == CAUSE_RUNNABLE || cause == CAUSE_THROTTLED;

	for (size_t at = 0; at < entry->size;) {
		const char *key = entry_next_text(entry, &at), *value = entry_next_text(entry, &at);

		if (!is_awake || !is_of_sleep(key))
			track_comment(out, key, value);
	}
	if (is_awake)
		track_comment(out, "state", "running");
	track_comment(out, LABEL_WAITS_FOR, cause_table[cause].waits_for);
	if (blame && blame->deadlock)
		track_comment(out, LABEL_DEADLOCK, blame->deadlock);

	struct entry_parts parts = { ENTRY_LABELS, blame ? &blame->stack : &labels,
				     blame && blame->stack, out->bytes, out->size };

	return out->err ? labels : dictionary_add(dictionary, parts) ?: labels;
}
