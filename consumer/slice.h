/* slice.h - the profile that one event's samples go into until the next cut.
 * Context: the consumer. */
#pragma once

#include "consumer/methods.h"
#include "platform/base/map.h"
#include "pprof/profile.h"
#include "walker/native.h"

struct slice {
	struct profile *profile; /* NULL while the event is off */
	bool show_hidden, hides_leaf_stubs;
	uint64_t started_ns;
	uint64_t span_salt; /* keeps the ids of different processes' spans apart */
	/* From a trace word to its struct placed, so that a frame is named once in a slice. */
	struct map places;
};

/* A physical frame in a slice. */
struct placed {
	uint32_t location;
	uint32_t frames; /* with those inlined; zero if they are all hidden */
};

/* False when out of memory. */
bool slice_open(struct slice *slice, enum event event, uint64_t period);
/* Returns the profile, for the caller to free, and leaves the slice empty. */
struct profile *slice_close(struct slice *slice);

/* `word` stands for the frame until slice_forget. Pass the result of any slice_place_ function. */
bool slice_recall(const struct slice *slice, uint64_t word, struct placed *placed);
struct placed slice_remember(struct slice *slice, uint64_t word, struct placed placed);
void slice_forget(struct slice *slice);

struct placed slice_place_java(struct slice *slice, struct chain chain, bool interpreted);
struct placed slice_place_native(struct slice *slice, const struct native_frame *frame);
struct placed slice_place_kernel(struct slice *slice, uint64_t address);
struct placed slice_place_stub(struct slice *slice, uintptr_t pc, uintptr_t blob_name);
struct placed slice_place_generated(struct slice *slice, const char *list, uintptr_t start,
				    const char *name);
struct placed slice_place_marker(struct slice *slice, const char *name);
