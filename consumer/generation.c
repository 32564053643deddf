#include "consumer/generation.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/os/clock.h"

/* Most stacks never recur. Naming the rest again costs little this seldom, and frees the others. */
#define OLD_NS (300 * SECOND)
#define LARGE_BYTES (DICTIONARY_LIMIT_BYTES / 4)
#define MOST_CARRIED_BYTES (DICTIONARY_LIMIT_BYTES / 2)

static uint32_t copy_entry(const struct entry *entry, const uint32_t *refs, void *dictionary)
{
	return dictionary_add(dictionary, (struct entry_parts){ entry->kind, refs, entry->ref_count,
								entry_data(entry), entry->size });
}

void track_carry(struct track *track, struct row *row)
{
	struct naming *naming = &track->consumer->naming;
	struct generation *generation = &track->consumer->generation;
	uint32_t *ids[] = { &row->stack, &row->labels, &row->span };
	bool is_truncated = row->stack && naming->dictionary->bytes >= MOST_CARRIED_BYTES;

	for (size_t i = 0; i < sizeof(ids) / sizeof(*ids); i++)
		*ids[i] =
			translation_of(&generation->carried, generation->old,
				       is_truncated ? 0 : *ids[i], copy_entry, naming->dictionary);
	if (is_truncated)
		row->stack = naming_marked_stack(naming, "[truncated]");
}

static void move_to(struct consumer *consumer, struct dictionary *fresh)
{
	struct generation *generation = &consumer->generation;

	*generation = (struct generation){ .began_ns = clock_ns(CLOCK_MONOTONIC),
					   .old = consumer->naming.dictionary };
	consumer->naming.dictionary = fresh;
	naming_forget(&consumer->naming);
	methods_forget_names(&consumer->methods);
	for (struct track *track = consumer->tracks; track < consumer->tracks + EVENT_COUNT;
	     track++)
		if (track->state && track->source->carry)
			track->source->carry(track);
	translation_clear(&generation->carried);
}

bool generation_begin(struct consumer *consumer)
{
	const struct dictionary *old = consumer->naming.dictionary;
	struct dictionary *fresh = dictionary_new(old ? old->generation + 1 : 1);

	/* A cursor that closes meanwhile must not free the old one. */
	pthread_mutex_lock(&consumer->log.lock);

	bool has_begun = fresh && sample_log_begin_block(&consumer->log, fresh);

	if (has_begun)
		move_to(consumer, fresh);
	else
		dictionary_free(fresh);
	pthread_mutex_unlock(&consumer->log.lock);
	return has_begun;
}

void generation_check(struct consumer *consumer, uint64_t now_ns)
{
	bool is_old = now_ns > consumer->generation.began_ns + OLD_NS;

	if (consumer->naming.dictionary->bytes >= (is_old ? LARGE_BYTES : DICTIONARY_LIMIT_BYTES))
		generation_begin(consumer);
}
