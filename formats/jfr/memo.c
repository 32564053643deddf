#include "formats/jfr/memo.h"

#include <stdlib.h>

enum {
	FIRST_SLOTS = 64
};

static bool grow(struct jfr_memo *memo, size_t words)
{
	size_t width = words + 1, count = memo->slots ? 2 * (memo->mask + 1) : FIRST_SLOTS;
	struct jfr_memo larger = { calloc(count * width, sizeof(uint64_t)), count - 1,
				   memo->count };

	if (!larger.slots)
		return false;
	for (size_t i = 0; memo->slots && i <= memo->mask; i++) {
		const uint64_t *slot = memo->slots + i * width;

		if (slot[words])
			memcpy(jfr_memo_slot(&larger, slot, words), slot, width * sizeof(*slot));
	}
	free(memo->slots);
	*memo = larger;
	return true;
}

bool jfr_memo_put(struct jfr_memo *memo, const uint64_t *key, size_t words, uint32_t id)
{
	if (2 * memo->count >= memo->mask && !grow(memo, words))
		return false;

	uint64_t *slot = jfr_memo_slot(memo, key, words);

	memcpy(slot, key, words * sizeof(*key));
	slot[words] = id;
	memo->count++;
	return true;
}
