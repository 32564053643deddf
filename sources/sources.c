#include "sources/sources.h"

const struct source *const sources[EVENT_COUNT] = {
#define EVENT(id, name, ...) &name##_source,
#include "base/events.def"
#undef EVENT
};
