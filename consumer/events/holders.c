#include "consumer/events/holders.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/array.h"
#include "pprof/causes.h"

#include <stdlib.h>

enum {
	MAX_CHAIN = 16,
	KEPT_MS = 3000,
	/* For this long a cycle must have stood, to be a deadlock and not a run of samples. */
	DEADLOCK_MS = 100,
};

struct sighting {
	int64_t time_ms, since_ms; /* the second: when it was first seen as it is */
	struct row row;		   /* its stack has the holder's name at the root */
	uint32_t awaited;	   /* a hold, or zero */
	bool is_provisional;
};

struct holder {
	struct sighting *sightings;
	size_t count, capacity;
};

/* "" if the row has no such label. */
static const char *label_of(const struct track *track, const struct row *row, const char *key)
{
	if (!row->labels)
		return "";

	const struct entry *entry = dictionary_at(track->consumer->naming.dictionary, row->labels);

	for (size_t at = 0; at < entry->size;) {
		const char *found = entry_next_text(entry, &at),
			   *value = entry_next_text(entry, &at);

		if (strcmp(found, key) == 0)
			return value;
	}
	return "";
}

static bool add_frames(struct holders *holders, const uint32_t *frames, size_t count)
{
	if (!array_reserve(holders->frames, holders->frame_capacity, holders->frame_count + count))
		return false;
	memcpy(holders->frames + holders->frame_count, frames, count * sizeof(*frames));
	holders->frame_count += count;
	return true;
}

static uint32_t name_stack(struct holders *holders, struct track *track, const struct row *row,
			   const uint32_t *frames, size_t count)
{
	struct naming *naming = &track->consumer->naming;

	writer_printf(writer_rewind(&holders->text), HELD_BY "%s]", label_of(track, row, "thread"));

	uint32_t root = naming_marker(naming, writer_string(&holders->text)).id;

	holders->frame_count = 0;
	return root && add_frames(holders, frames, count) && add_frames(holders, &root, 1)
		       ? dictionary_add_stack(naming->dictionary, holders->frames,
					      holders->frame_count)
		       : 0;
}

static struct holder *holder_of(struct holders *holders, uint32_t hold)
{
	struct holder *holder = map_get(&holders->by_hold, hold);

	if (holder)
		return holder;
	holder = calloc(1, sizeof(*holder));
	if (holder && map_put(&holders->by_hold, hold, holder))
		return holder;
	free(holder);
	return NULL;
}

void holders_add(struct holders *holders, struct track *track, const struct sample_header *header,
		 const struct row *row, const struct stack *stack)
{
	struct holder *holder = holder_of(holders, header->hold);
	struct sighting sighting = { header->time_ms, .awaited = header->serial,
				     .is_provisional = header->flags & SAMPLE_PROVISIONAL };

	if (sighting.is_provisional) {
		uint32_t unsampled = naming_marker(&track->consumer->naming, "[unsampled]").id;

		sighting.row.stack = unsampled ? name_stack(holders, track, row, &unsampled, 1) : 0;
	} else if (stack) {
		sighting.row.stack = name_stack(holders, track, row, stack->frames, stack->count);
	}
	sighting.row.labels = stack ? row->labels : 0;
	if (holder && array_reserve(holder->sightings, holder->capacity, holder->count + 1))
		holder->sightings[holder->count++] = sighting;
}

static int by_time(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms)
		       ?: b->is_provisional - a->is_provisional;
}

static void free_holder(struct holder *holder)
{
	free(holder->sightings);
	free(holder);
}

/* Records come through different rings, and so out of order. */
static bool tidy_holder(uint64_t hold, void *value, void *now_ms)
{
	struct holder *holder = value;
	struct sighting *all = holder->sightings;
	size_t old = 0;

	(void)hold;
	if (holder->count)
		qsort(all, holder->count, sizeof(*all), by_time);
	for (size_t i = 0; i < holder->count; i++) {
		if (i > 0 && !all[i].row.stack)
			all[i].row = all[i - 1].row;
		if (i > 0 && all[i].row.stack == all[i - 1].row.stack &&
		    all[i].awaited == all[i - 1].awaited)
			all[i].since_ms = all[i - 1].since_ms;
		all[i].since_ms = all[i].since_ms ?: all[i].time_ms;
		old += all[i].time_ms < *(const int64_t *)now_ms - KEPT_MS;
	}
	if (old == holder->count) {
		free_holder(holder);
		return true;
	}
	memmove(all, all + old, (holder->count -= old) * sizeof(*all));
	return false;
}

void holders_tidy(struct holders *holders, int64_t now_ms)
{
	map_remove_if(&holders->by_hold, tidy_holder, &now_ms);
}

/* The first real one from that time on. If it cannot wait, the latest will do, or else one with
 * only a name. */
static const struct sighting *sighting_for(const struct holder *holder, int64_t time_ms,
					   bool cannot_wait)
{
	const struct sighting *all = holder ? holder->sightings : NULL, *latest = NULL;
	size_t low = 0, high = holder ? holder->count : 0, count = high;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].time_ms < time_ms)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count; low++)
		if (!all[low].is_provisional && all[low].row.stack)
			return &all[low];
	while (cannot_wait && count-- > 0 && (!latest || latest->is_provisional))
		latest = all[count].row.stack ? &all[count] : latest;
	return latest;
}

struct chain_of_holders {
	uint32_t holds[MAX_CHAIN];
	const struct sighting *links[MAX_CHAIN];
	size_t count, cycle; /* the second is the link that the last waits for, or else `count` */
};

static bool follow(struct holders *holders, uint32_t hold, int64_t time_ms, bool cannot_wait,
		   struct chain_of_holders *chain)
{
	for (chain->count = 0; hold && chain->count < MAX_CHAIN; chain->count++) {
		for (chain->cycle = 0; chain->cycle < chain->count; chain->cycle++)
			if (chain->holds[chain->cycle] == hold)
				return true;

		const struct sighting *link =
			sighting_for(map_get(&holders->by_hold, hold), time_ms, cannot_wait);

		if (!link && !cannot_wait)
			return false;
		if (!link)
			break;
		chain->holds[chain->count] = hold;
		chain->links[chain->count] = link;
		hold = link->awaited;
	}
	chain->cycle = chain->count;
	return true;
}

static uint32_t join_stacks(struct holders *holders, struct dictionary *dictionary,
			    const struct chain_of_holders *chain)
{
	if (chain->count <= 1)
		return chain->count ? chain->links[0]->row.stack : 0;
	holders->frame_count = 0;
	for (size_t i = chain->count; i-- > 0;) {
		for (uint32_t id = chain->links[i]->row.stack; id;) {
			const struct entry *segment = dictionary_at(dictionary, id);

			if (!add_frames(holders, segment->refs + 1, segment->ref_count - 1U))
				return 0;
			id = segment->refs[0];
		}
	}
	return dictionary_add_stack(dictionary, holders->frames, holders->frame_count);
}

/* It begins with the same thread, whichever waiter has led to it. */
static const char *describe_cycle(struct holders *holders, const struct track *track,
				  const struct chain_of_holders *chain, int64_t time_ms)
{
	const struct sighting *const *links = chain->links + chain->cycle;
	size_t count = chain->count - chain->cycle, first = 0;

	for (size_t i = 0; i < count; i++) {
		if (time_ms - links[i]->since_ms < DEADLOCK_MS || links[i]->time_ms < time_ms)
			return NULL;
		if (strcmp(label_of(track, &links[i]->row, "thread"),
			   label_of(track, &links[first]->row, "thread")) < 0)
			first = i;
	}
	writer_rewind(&holders->text);
	for (size_t i = 0; i < count; i++) {
		const struct row *waiter = &links[(first + i) % count]->row;

		writer_printf(&holders->text, "%s%s waits for %s held by %s", i ? "; " : "",
			      label_of(track, waiter, "thread"),
			      *label_of(track, waiter, LABEL_AWAITED)
				      ? label_of(track, waiter, LABEL_AWAITED)
				      : "a lock",
			      label_of(track, &links[(first + i + 1) % count]->row, "thread"));
	}
	return count ? writer_string(&holders->text) : NULL;
}

bool holders_blame(struct holders *holders, struct track *track, uint32_t hold, int64_t time_ms,
		   bool cannot_wait, struct blame *blame)
{
	struct chain_of_holders chain;

	if (!follow(holders, hold, time_ms, cannot_wait, &chain))
		return false;
	blame->stack = join_stacks(holders, track->consumer->naming.dictionary, &chain);
	blame->deadlock = describe_cycle(holders, track, &chain, time_ms);
	return true;
}

void holders_carry(struct holders *holders, struct track *track)
{
	map_for_each(entry, &holders->by_hold) {
		struct holder *holder = entry->value;

		for (size_t i = 0; i < holder->count; i++)
			track_carry(track, &holder->sightings[i].row);
	}
}

void holders_clear(struct holders *holders)
{
	map_for_each(entry, &holders->by_hold)
		free_holder(entry->value);
	map_clear(&holders->by_hold);
	free(holders->frames);
	writer_close(&holders->text);
}
