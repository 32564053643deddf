/* spans_overlap.h - tells a span that overlaps another, as on an event loop, from one that was
 * forgotten inside it. Context: thread. */
#pragma once

#include "sampler/spans_entry.h"

/* Whether `later` goes on when `earlier` ends. */
bool spans_overlaps(const struct span_entry *later, const struct span_entry *earlier);

/* Remembers for a while a span that ended with the one around it, and its samples' EVENT_BITs. */
void spans_note_cut(const struct span_end *end, unsigned events);
/* If the program ends such a span after all, it gets its true duration, and later spans of its name
 * are taken to overlap. */
void spans_end_late(uint64_t id);
