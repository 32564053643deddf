/* track.h - turns an event's records, and what was lost or never sampled, into rows.
 * Context: the consumer. */
#pragma once

#include "consumer/source.h"

/* A ring record that has a trace. */
void track_add_record(struct track *track, const uint64_t *words, size_t count);

/* A record with no trace, under its thread's name and a marker such as [unsampled]. */
void track_add_marked(struct track *track, const struct sample_header *header, const char *marker);

/* A record's event, time and values. */
struct row track_row_of(const struct track *track, const struct sample_header *header);

/* Appends a sample. One with no stack counts as [lost]. */
void track_append(struct track *track, struct row row);

/* Adds `count` periods under a marker, spread evenly over the time since `since_ns`, of
 * CLOCK_MONOTONIC, or since the last checkpoint if that is later. */
void track_spread(struct track *track, const char *marker, uint64_t count, uint64_t since_ns);

/* Adds a comment, or a label, to the data of an entry. */
void track_comment(struct writer *texts, const char *key, const char *value);

/* Gives a row the ids of the generation that is beginning. */
void track_carry(struct track *track, struct row *row);
