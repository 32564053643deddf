/* sources.h - the source of each event in events.def. */
#pragma once

#include "consumer/source.h"

#define EVENT(id, name, ...) extern const struct source name##_source;
#include "platform/base/events.def"
#undef EVENT

extern const struct source *const sources[EVENT_COUNT];

/* Context: the constructor or, in main, a JVM's loading of its agents. Readies what the events need
 * before the program goes on. */
void sources_prepare(unsigned events, bool is_in_main);

/* Those that hook this host's functions, or that slow its virtual threads for good. */
unsigned sources_intrusive_events(void);
