#include "consumer/log/translation.h"

#include "platform/base/array.h"

#include <stdlib.h>

static bool make_room(struct translation *translation, uint32_t id)
{
	if (id < translation->count)
		return true;
	if (!array_reserve(translation->ids, translation->capacity, (size_t)id + 1))
		return false;
	memset(translation->ids + translation->count, 0,
	       (id + 1 - translation->count) * sizeof(*translation->ids));
	translation->count = (size_t)id + 1;
	return true;
}

/* With a list and no recursion: a deep stack is thousands of segments. */
static bool translate_all(struct translation *translation, const struct dictionary *dictionary,
			  uint32_t id, translate_fn *translate, void *context)
{
	uint32_t *ids = translation->ids, refs[ENTRY_MAX_REFS];
	size_t waiting = 0;

	for (;; id = translation->pending[--waiting]) {
		const struct entry *entry = dictionary_at(dictionary, id);
		size_t before = waiting;

		if (!array_reserve(translation->pending, translation->pending_capacity,
				   waiting + 1 + entry->ref_count))
			return false;
		translation->pending[waiting++] = id;
		for (size_t i = 0; !ids[id] && i < entry->ref_count; i++) {
			refs[i] = ids[entry->refs[i]];
			if (refs[i] || !entry->refs[i])
				continue;
			translation->pending[waiting++] = entry->refs[i];
			__builtin_prefetch(dictionary_at(dictionary, entry->refs[i]));
		}
		if (waiting > before + 1)
			continue;
		ids[id] = ids[id] ?: translate(entry, refs, context);
		waiting = before;
		if (!ids[id] || !waiting)
			return ids[id];
	}
}

uint32_t translation_of(struct translation *translation, const struct dictionary *dictionary,
			uint32_t id, translate_fn *translate, void *context)
{
	if (translation->generation != dictionary->generation) {
		translation->generation = dictionary->generation;
		translation->count = 0;
	}
	if (!id)
		return 0;
	if (make_room(translation, id) &&
	    (translation->ids[id] ||
	     translate_all(translation, dictionary, id, translate, context)))
		return translation->ids[id];
	translation->has_failed = true;
	return 0;
}

void translation_clear(struct translation *translation)
{
	free(translation->ids);
	free(translation->pending);
	*translation = (struct translation){ 0 };
}
