/* name.h - the names in a profile directory: SERVICE.EVENT.PID.TIME and an ending. Context: any. */
#pragma once

#include "platform/base/event.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NAME_PROFILE ".pb.gz"
#define NAME_JOURNAL ".journal"

/* Copies a service's name, with '_' for whatever is awkward in a file name. */
void name_clean_service(char *clean, size_t size, const char *service);

/* The name, less its ending, of this process's window that starts at `time_ns`. */
void name_stem(char *stem, size_t size, const char *clean_service, enum event event,
	       int64_t time_ns);

/* What is left of a jar's name without all from its version on, as in shop-1.0.1-SNAPSHOT, or from
 * a part that differs in each run, as in surefirebooter4021573985. */
size_t name_length_without_version(const char *name, size_t length);

/* The ending, if `name` is exactly one that some run of the service gives its files; else NULL.
 * With `has_versions` the service may go on with a version there. */
const char *name_ending(const char *name, const char *clean_service, bool has_versions);
