/* track.h - adds an event's samples, and what was lost or never sampled, to its open slice.
 * Context: the consumer. */
#pragma once

#include "consumer/source.h"

/* A ring record that has a trace. */
void track_add_record(struct track *track, const uint64_t *words, size_t count);

/* A record with no trace, under its thread's name and a marker such as [unsampled]. */
void track_add_marked(struct track *track, const struct sample_header *header, const char *marker);

/* Adds a record's count and amount, in its spans, to a sample that is there. */
void track_extend(struct track *track, uint32_t sample, const struct sample_header *header);

/* Counts it under [lost]. */
void track_lose(struct track *track, const struct sample_header *header);

/* Adds `count` periods under a marker, spread evenly over the last `span_ns`. */
void track_spread(struct track *track, const char *marker, uint64_t count, uint64_t span_ns);
