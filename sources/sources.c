#include "sources/sources.h"

const struct source *const sources[EVENT_COUNT] = {
#define EVENT(id, word, ...) &word##_source,
#include "base/events.def"
#undef EVENT
};
