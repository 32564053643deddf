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

enum {
	TOTALS_FIELD = 1004 /* of Profile: the sum of each sample type, as packed varints */
};

/* What the first bytes of a profile tell. */
struct pprof_head {
	struct profile_info info;
	bool has_totals;
	int64_t totals[EVENT_MAX_TYPES];
};

/* Sets what the bytes give, if anything. Not for gzip. */
void pprof_peek(const void *bytes, size_t size, struct pprof_head *head);

/* What readers accept, far above any real profile. Frames include inlined ones. */
enum {
	READ_MAX_DEPTH = 1 << 20,
	READ_MAX_FRAMES = 1 << 30, /* in all stacks together */
	READ_MAX_LABELS = 256,	   /* on one sample */
	READ_MAX_NAME = 1 << 20,   /* bytes */
};
