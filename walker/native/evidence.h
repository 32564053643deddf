/* evidence.h - judges a step that the handler took with no rule. Context: the consumer.
 *
 * A frame pointer that is not the function's own would lead past its caller. That caller's address
 * would then lie below it, if calls put that on the stack. */
#pragma once

#include "walker/native/generated.h"
#include "walker/native/perf_map.h"

/* A zeroed one has judged none. */
struct evidence {
	/* From a pc to the size of its frame, once no return address was in that. Later the frame
	 * may hold stale ones. */
	struct map own_frames;
	struct guard_copies *copies;
};

/* Whether the step led to the caller. `entry` is NULL for code that the map does not list. */
bool evidence_confirms(struct evidence *evidence, const struct perf_map *map,
		       const struct perf_map_entry *entry, const struct generated_note *note);
