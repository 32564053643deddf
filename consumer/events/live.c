#include "consumer/events/live.h"

#include "consumer/consumer.h"
#include "consumer/track.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define for_each_origin(origin, live)                                                              \
	for (struct origin * (origin) = (live)->origins;                                           \
	     (origin) && (origin) < (live)->origins + (live)->origin_count; (origin)++)            \
		if ((origin)->ticket)

void live_note(struct track *track, const struct sample_header *header, const struct row *row)
{
	struct live *live = track->state;
	uint32_t ticket = header->serial;
	size_t slot = ticket % live->slots;
	struct weight unused;

	/* A record may be read after that of the next object in its slot. */
	if (!ticket || !live->weigh(ticket, &unused))
		return;
	live->origins = live->origins ?: calloc(live->slots, sizeof(*live->origins));
	if (!live->origins)
		return;
	live->origins[slot] = (struct origin){ ticket, row->stack, row->labels };
	if (slot >= live->origin_count)
		live->origin_count = slot + 1;
}

void live_add_level(struct track *track, struct row row, struct weight in_use)
{
	struct consumer *consumer = track->consumer;
	uint64_t objects = (uint64_t)llround(in_use.objects);

	row.time_ms = clock_ns(CLOCK_REALTIME) / MILLISECOND;
	row.event = track->event;
	row.kind = ROW_LEVEL;
	row.stack = row.stack ?: naming_marked_stack(&consumer->naming, "[lost]");
	/* Objects past what one row can count take more rows. */
	for (row.amount = (uint64_t)llround(in_use.bytes); row.stack && (row.amount || objects);
	     row.amount = 0) {
		row.count = (uint32_t)MIN(objects, UINT32_MAX);
		objects -= row.count;
		sample_log_append(&consumer->log, &row);
	}
}

/* One row for each stack and set of labels. Out of memory, an object has a row of its own. */
void live_add_levels(struct track *track)
{
	struct live *live = track->state;
	struct weight *sums = NULL, in_use;
	struct map places = { 0 }; /* in `sums`, counting from 1 */
	size_t capacity = 0;

	for_each_origin(origin, live) {
		uint64_t key = (uint64_t)origin->stack << 32 | origin->labels | UINT64_C(1) << 63;

		if (!live->weigh(origin->ticket, &in_use))
			origin->ticket = 0;
		if (!origin->ticket || in_use.bytes <= 0)
			continue;

		size_t place = (uintptr_t)map_get(&places, key);

		if (place && sums) {
			sums[place - 1].objects += in_use.objects;
			sums[place - 1].bytes += in_use.bytes;
		} else if (array_reserve(sums, capacity, places.count + 1) && sums &&
			   map_put(&places, key, (void *)(places.count + 1))) {
			sums[places.count - 1] = in_use;
		} else {
			live_add_level(
				track,
				(struct row){ .stack = origin->stack, .labels = origin->labels },
				in_use);
		}
	}
	map_for_each(entry, &places)
		live_add_level(track,
			       (struct row){ .stack = entry->key >> 32 & INT32_MAX,
					     .labels = (uint32_t)entry->key },
			       sums[(uintptr_t)entry->value - 1]);
	map_clear(&places);
	free(sums);
}

void live_carry(struct track *track)
{
	struct live *live = track->state;
	struct weight unused;

	for_each_origin(origin, live) {
		struct row row = { .stack = origin->stack, .labels = origin->labels };

		if (live->weigh(origin->ticket, &unused))
			track_carry(track, &row);
		else
			origin->ticket = 0;
		*origin = (struct origin){ origin->ticket, row.stack, row.labels };
	}
}

void live_clear(struct track *track)
{
	free(((struct live *)track->state)->origins);
}
