/* sources.h - the source of each event in events.def. */
#pragma once

#include "consumer/source.h"

#define EVENT(id, name, ...) extern const struct source name##_source;
#include "platform/base/events.def"
#undef EVENT

extern const struct source *const sources[EVENT_COUNT];

/* Context: the constructor. Readies what the events need before main. */
void sources_prepare(unsigned events);

/* Those that hook this host's functions, or that slow its virtual threads for good. */
unsigned sources_intrusive_events(void);
