/* sources.h - the source of each event in events.def. */
#pragma once

#include "consumer/source.h"

#define EVENT(id, word, ...) extern const struct source word##_source;
#include "base/events.def"
#undef EVENT

extern const struct source *const sources[EVENT_COUNT];
