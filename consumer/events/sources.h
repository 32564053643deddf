/* sources.h - the source of each event in events.def. */
#pragma once

#include "consumer/source.h"

#define EVENT(id, name, ...) extern const struct source name##_source;
#include "platform/base/events.def"
#undef EVENT

extern const struct source *const sources[EVENT_COUNT];
