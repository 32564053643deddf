#include "consumer/events/sources.h"

const struct source *const sources[EVENT_COUNT] = {
#define EVENT(id, name, ...) &name##_source,
#include "platform/base/events.def"
#undef EVENT
};
