#include "walker/hotspot/listing.h"

#include "base/array.h"

#include <string.h>

enum {
	/* Far above what the compilers make. */
	MAX_BYTES = 1 << 20
};

uint32_t listing_find(const struct listing *listing, uint32_t offset)
{
	size_t low = 0, high = listing->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (listing->instructions[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < listing->count ? (uint32_t)low : 0;
}

static void link_branches(struct listing *listing, size_t size)
{
	struct instruction *all = listing->instructions;

	for (uint32_t i = 1; i < listing->count; i++) {
		uint32_t offset = all[i].end + (uint32_t)all[i].distance - all[0].end;
		uint32_t target = all[i].is_direct && all[i].kind != FLOW_CALL && offset < size
					  ? listing->index_at[offset]
					  : 0;

		if (!target)
			continue;
		all[i].target = target;
		all[i].next_source = all[target].first_source;
		all[target].first_source = i;
	}
}

static bool add(struct listing *listing, struct instruction instruction)
{
	if (!array_reserve(listing->instructions, listing->capacity, listing->count + 1))
		return false;
	listing->instructions[listing->count++] = instruction;
	return true;
}

/* Patches and tables lie among the instructions. What is misread ends at the next description. */
static struct instruction decode(const uint8_t *bytes, uint32_t offset, uint32_t limit)
{
	struct flow flow;

	if (!flow_decode(bytes, &flow) || offset + flow.length > limit)
		return (struct instruction){ .end = limit, .kind = FLOW_NEXT };
	return (struct instruction){ .end = offset + flow.length,
				     .distance = flow.distance,
				     .kind = flow.kind,
				     .is_direct = flow.is_direct };
}

bool listing_read(struct listing *listing, struct guard *guard, const struct blob_descs *descs,
		  struct address_range range)
{
	uint32_t start = (uint32_t)(range.start - descs->code);
	size_t size = range.end - range.start;
	struct blob_desc desc = blob_desc_from(guard, descs, range.start + 1);

	listing->count = 0;
	if (size > MAX_BYTES ||
	    !array_reserve(listing->bytes, listing->byte_capacity, size + FLOW_WINDOW) ||
	    !array_reserve(listing->index_at, listing->index_capacity, size + 1) ||
	    !guard_copy(guard, listing->bytes, range.start, size) ||
	    !add(listing, (struct instruction){ .end = start }))
		return false;
	memset(listing->bytes + size, 0, FLOW_WINDOW);
	memset(listing->index_at, 0, size * sizeof(*listing->index_at));
	for (uintptr_t at = range.start; at < range.end;) {
		uintptr_t limit = desc.pc > at && desc.pc < range.end ? desc.pc : range.end;
		struct instruction next =
			decode(listing->bytes + (at - range.start), (uint32_t)(at - descs->code),
			       (uint32_t)(limit - descs->code));

		listing->index_at[at - range.start] = (uint32_t)listing->count;
		at = descs->code + next.end;
		if (at == desc.pc) {
			next.scope = desc.scope;
			desc = blob_desc_at(guard, descs, desc.index + 1);
		}
		if (!add(listing, next))
			return false;
	}
	link_branches(listing, size);
	return true;
}
