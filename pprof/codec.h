/* codec.h - profiles to and from pprof's bytes. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/reading.h"

/* Streams the profile out, gzipped unless `gzip` is false. */
int pprof_write(const struct profile *profile, struct writer *out, bool gzip, struct error *error);

/* Reads anyone's pprof, gzipped or not. The error does not name the source: the caller does. */
int pprof_read(const void *bytes, size_t size, struct profile **profile, struct error *error);
/* As pprof_read, for what `reading` asks: its memory limit, and which times to keep. */
int pprof_read_as(const void *bytes, size_t size, const struct reading *reading,
		  struct profile **profile, struct error *error);
/* Sets the start and duration that the first bytes of a profile give, if any. Not for gzip. */
void pprof_peek_time(const void *head, size_t size, struct profile_info *info);

/* What readers accept, far above any real profile. Frames include inlined ones. */
enum {
	READ_MAX_DEPTH = 1 << 20,
	READ_MAX_FRAMES = 1 << 30, /* in all stacks together */
	READ_MAX_LABELS = 256,	   /* on one sample */
	READ_MAX_NAME = 1 << 20,   /* bytes */
};
