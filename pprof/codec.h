/* codec.h - profiles to and from pprof's bytes. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/profile.h"

/* Streams the profile out, gzipped unless `gzip` is false. */
int pprof_write(const struct profile *profile, struct writer *out, bool gzip, struct error *error);

/* Reads anyone's pprof, gzipped or not. The error does not name the source: the caller does. */
int pprof_read(const void *bytes, size_t size, struct profile **profile, struct error *error);

/* What readers accept, far above any real profile. Frames include inlined ones. */
enum {
	READ_MAX_DEPTH = 1 << 20,
	READ_MAX_FRAMES = 1 << 30, /* in all stacks together */
	READ_MAX_LABELS = 256,	   /* on one sample */
	READ_MAX_NAME = 1 << 20,   /* bytes */
};
