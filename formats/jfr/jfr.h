/* jfr.h - profiles to and from Java Flight Recorder files. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/reading.h"

#include <stdio.h>

#define JFR_NO_THREAD "[no thread]" /* tools expect one in every event */

bool jfr_detect(const void *bytes, size_t size);
/* Whether `name` is that of a JFR event that can be read, in any letter case. */
bool jfr_reads_event(const char *name);

/* Reads one event, a chunk at a time. Neither the error nor the notes name the source. */
int jfr_read(FILE *in, struct reading *reading, struct profile **profile, struct error *error);

/* Whether one file can hold all of these EVENT_BITs, and tell them apart. */
bool jfr_holds_together(unsigned events);
/* Takes EVENT_COUNT profiles at most, and skips those that are NULL. */
int jfr_write(const struct profile *const *profiles, size_t count, struct writer *out,
	      struct error *error);
