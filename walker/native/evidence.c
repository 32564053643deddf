#include "walker/native/evidence.h"

#include "platform/arch/emulate.h"
#include "platform/os/objects.h"

#include <stdlib.h>

enum {
	MOST_REMEMBERED = 1 << 16,
	/* From a function's start, for code that has put nothing on the stack yet. */
	LONGEST_FRAMELESS_RUN = 4096,
};

static bool is_named(const struct perf_map *map, uintptr_t return_address)
{
	return perf_map_lists(map, return_address - 1) ||
	       objects_holding((void *)return_address).start;
}

/* Code with no name is one frame, however many functions it has. So beside it, only the address of
 * code with a name can be that of a frame that would be missed. */
static bool holds_return_address(struct guard *guard, const struct perf_map *map,
				 const struct generated_note *note, bool adjoins_unnamed)
{
	for (size_t i = 0; i < note->word_count; i++)
		if ((!adjoins_unnamed || is_named(map, note->words[i])) &&
		    code_follows_call(guard, note->words[i], &(uintptr_t){ 0 }))
			return true;
	return false;
}

static bool is_own_frame(struct evidence *evidence, struct guard *guard, const struct perf_map *map,
			 const struct generated_note *note, bool is_unnamed)
{
	void *size = (void *)((uintptr_t)note->word_count + 1);

	if (!ARCH_CALL_PUSHES || !note->is_whole)
		return false;
	if (map_get(&evidence->own_frames, note->pc) == size)
		return true;
	if (holds_return_address(guard, map, note, is_unnamed || !is_named(map, note->caller_pc)))
		return false;
	if (evidence->own_frames.count == MOST_REMEMBERED)
		map_clear(&evidence->own_frames);
	map_put(&evidence->own_frames, note->pc, size);
	return true;
}

static bool follows_call_of_it(struct guard *guard, const struct generated_note *note)
{
	uintptr_t callee;

	return code_follows_call(guard, note->caller_pc, &callee) &&
	       note->pc - callee < LONGEST_FRAMELESS_RUN;
}

bool evidence_confirms(struct evidence *evidence, const struct perf_map *map,
		       const struct perf_map_entry *entry, const struct generated_note *note)
{
	if (note->evidence <= GENERATED_BY_INSTRUCTIONS)
		return note->evidence == GENERATED_BY_INSTRUCTIONS;
	evidence->copies = evidence->copies ?: calloc(1, sizeof(*evidence->copies));
	if (!evidence->copies)
		return false;

	enum perf_map_prologue place =
		entry ? perf_map_place_of(map, entry, note->pc) : PERF_MAP_NO_PROLOGUE;
	struct guard guard = guard_for_other_thread(evidence->copies);
	bool is_unnamed = !entry && !note->is_in_file;

	if (note->evidence == GENERATED_BY_FRAME_POINTER)
		return place == PERF_MAP_AFTER_PROLOGUE ||
		       is_own_frame(evidence, &guard, map, note, is_unnamed);
	return place == PERF_MAP_BEFORE_PROLOGUE ||
	       (place != PERF_MAP_AFTER_PROLOGUE &&
		((is_unnamed && !is_named(map, note->caller_pc)) ||
		 follows_call_of_it(&guard, note)));
}
