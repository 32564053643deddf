#include "consumer/inlining/listing.h"

#include "platform/base/array.h"

#include <stdlib.h>
#include <string.h>

enum {
	/* Far above what the compilers make. */
	MAX_BYTES = 1 << 20,
	MOST_BYTES_KEPT = 64 << 10,
	BLOCK_BYTES = 64,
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

/* The instruction that starts that far into the bytes, or zero. */
static uint32_t starting_at(const struct listing *listing, uint32_t offset)
{
	const struct listing_block *block = &listing->blocks[offset / BLOCK_BYTES];
	uint64_t bit = UINT64_C(1) << offset % BLOCK_BYTES;

	return block->starts & bit
		       ? block->before + 1 +
				 (uint32_t)__builtin_popcountll(block->starts & (bit - 1))
		       : 0;
}

static void link_branches(struct listing *listing, size_t size)
{
	struct instruction *all = listing->instructions;
	uint32_t before = 0;

	for (size_t i = 0; i <= size / BLOCK_BYTES; i++) {
		listing->blocks[i].before = before;
		before += (uint32_t)__builtin_popcountll(listing->blocks[i].starts);
	}
	for (size_t i = 0; i < listing->branch_count; i++) {
		struct instruction *source = &all[listing->branches[i]];
		uint32_t offset = source->end + (uint32_t)source->distance - all[0].end;

		source->target = offset < size ? starting_at(listing, offset) : 0;
		if (!source->target)
			continue;
		source->next_source = all[source->target].first_source;
		all[source->target].first_source = listing->branches[i];
	}
}

/* Patches and tables lie among the instructions. What is misread ends at `to`, which is at a
 * PcDesc. Both count from the start of the bytes. */
static bool decode_run(struct listing *listing, uint32_t from, uint32_t to)
{
	if (!array_reserve(listing->instructions, listing->capacity,
			   listing->count + (to - from)) ||
	    !array_reserve(listing->branches, listing->branch_capacity,
			   listing->branch_count + (to - from)))
		return false;

	uint32_t start = listing->instructions[0].end;
	size_t count = listing->count, branch_count = listing->branch_count;

	for (uint32_t at = from; at < to; count++) {
		struct instruction *next = &listing->instructions[count];
		struct flow flow;
		bool is_whole = flow_decode(listing->bytes + at, &flow) && flow.length <= to - at;

		listing->blocks[at / BLOCK_BYTES].starts |= UINT64_C(1) << at % BLOCK_BYTES;
		at = is_whole ? at + flow.length : to;
		memset(next, 0, sizeof(*next));
		next->end = start + at;
		if (!is_whole)
			continue;
		next->distance = flow.distance;
		next->kind = flow.kind;
		/* With no branch, which could not be predicted. */
		listing->branches[branch_count] = (uint32_t)count;
		branch_count += flow.is_direct & (flow.kind != FLOW_CALL);
	}
	listing->count = count;
	listing->branch_count = branch_count;
	return true;
}

bool listing_read(struct listing *listing, struct guard *guard, const struct pc_descs *descs,
		  struct address_range range)
{
	size_t size = range.end - range.start, blocks = size / BLOCK_BYTES + 1;
	struct pc_desc desc = pc_desc_from(guard, descs, range.start + 1);

	listing->count = listing->branch_count = 0;
	if (size > MAX_BYTES ||
	    !array_reserve(listing->bytes, listing->byte_capacity, size + FLOW_WINDOW) ||
	    !array_reserve(listing->blocks, listing->block_capacity, blocks) ||
	    !array_reserve(listing->instructions, listing->capacity, 1) ||
	    !guard_copy(guard, listing->bytes, range.start, size))
		return false;
	memset(listing->bytes + size, 0, FLOW_WINDOW);
	memset(listing->blocks, 0, blocks * sizeof(*listing->blocks));
	listing->instructions[listing->count++] =
		(struct instruction){ .end = (uint32_t)(range.start - descs->code) };
	for (uintptr_t at = range.start, limit; at < range.end; at = limit) {
		limit = desc.pc > at && desc.pc < range.end ? desc.pc : range.end;
		if (!decode_run(listing, (uint32_t)(at - range.start),
				(uint32_t)(limit - range.start)))
			return false;
		if (limit == desc.pc) {
			listing->instructions[listing->count - 1].scope = desc.scope;
			desc = pc_desc_at(guard, descs, desc.index + 1);
		}
	}
	link_branches(listing, size);
	return true;
}

void listing_trim(struct listing *listing)
{
	listing->count = 0;
	if (listing->byte_capacity <= MOST_BYTES_KEPT)
		return;
	array_give_back(listing->instructions, listing->capacity * sizeof(*listing->instructions));
	array_give_back(listing->bytes, listing->byte_capacity);
	free(listing->blocks);
	free(listing->branches);
	*listing = (struct listing){ 0 };
}
