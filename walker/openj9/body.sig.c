/* The encodings here are in OpenJ9's macros, so j9ddr.dat does not give them: see jithash.cpp and
 * MethodMetaData.h. */
#include "walker/openj9/body.h"

#include "platform/base/hash.h"
#include "walker/hotspot/peek.h"
#include "walker/openj9/layout.h"

enum {
	MAX_TREE_DEPTH = 32,
	BUCKET_SHIFT = 9,
	MAX_IN_BUCKET = 256,
	LAST_IN_BUCKET = 1,
	BALANCE_BITS = 3,
	/* Of a position, from its lowest bit: two flags, 13 bits for the call and 17 for the
	 * bytecode. In a map the first flag says that nothing else follows. */
	IS_ONLY_POSITION = 1,
	CALL_SHIFT = 2,
	BCI_SHIFT = 15,
	NO_CALL = 0x1fff,
	OUTERMOST_ENTRY = NO_CALL << CALL_SHIFT | IS_ONLY_POSITION,
};

uintptr_t body_cache_of(struct guard *guard, uintptr_t pc)
{
	uintptr_t node =
		openj9.code_caches ? peek(guard, openj9.code_caches + openj9.tree_root) : 0;

	for (unsigned depth = 0; (node &= ~(uintptr_t)BALANCE_BITS) && depth < MAX_TREE_DEPTH;
	     depth++) {
		bool is_below = pc < peek(guard, node + openj9.cache_start);

		if (!is_below && pc < peek(guard, node + openj9.cache_end))
			return node;

		/* Higher addresses are on the left. */
		uintptr_t link = node + (is_below ? openj9.node_right : openj9.node_left);
		uintptr_t distance = peek(guard, link) & ~(uintptr_t)BALANCE_BITS;

		node = distance ? link + distance : 0;
	}
	return 0;
}

static bool holds(struct guard *guard, uintptr_t body, uintptr_t pc)
{
	uintptr_t cold_start = peek(guard, body + openj9.body_cold_start);

	return (pc >= peek(guard, body + openj9.body_start) &&
		pc < peek(guard, body + openj9.body_warm_end)) ||
	       (cold_start && pc >= cold_start && pc < peek(guard, body + openj9.body_end));
}

uintptr_t body_find(struct guard *guard, uintptr_t pc)
{
	uintptr_t cache = body_cache_of(guard, pc);

	if (!cache)
		return 0;

	uintptr_t bucket =
		peek(guard, cache + openj9.cache_buckets) +
		((pc - peek(guard, cache + openj9.cache_start)) >> BUCKET_SHIFT) * sizeof(bucket);
	uintptr_t first = peek(guard, bucket), list = first & LAST_IN_BUCKET ? bucket : first;

	for (int i = 0; list && i < MAX_IN_BUCKET; i++) {
		uintptr_t entry = peek_slot(guard, list, i),
			  body = entry & ~(uintptr_t)LAST_IN_BUCKET;

		if (body && holds(guard, body, pc))
			return body;
		if (!body || entry & LAST_IN_BUCKET)
			break;
	}
	return 0;
}

uintptr_t body_frame_size(struct guard *guard, uintptr_t body)
{
	return peek(guard, body + openj9.body_frame_words) * sizeof(uintptr_t);
}

uint32_t body_stamp(struct guard *guard, uintptr_t body, uintptr_t pc)
{
	uint64_t hash = hash_word(hash_word(body, pc), peek(guard, body + openj9.body_method));

	hash = hash_word(hash, peek(guard, body + openj9.body_start));
	return (uint32_t)hash_word(hash, peek(guard, body + openj9.body_end)) ?: 1;
}

static unsigned call_of(uint32_t position)
{
	return position >> CALL_SHIFT & NO_CALL;
}

/* Maps are not aligned. */
static uint32_t read_u32(struct guard *guard, uintptr_t at)
{
	return (uint32_t)peek(guard, at);
}

static uintptr_t site_of(struct guard *guard, uintptr_t body, uint32_t position)
{
	uintptr_t stride =
		openj9.site_size +
		peek_u16(guard, peek(guard, body + openj9.body_atlas) + openj9.atlas_map_bytes);

	return peek(guard, body + openj9.body_inlined) + call_of(position) * stride;
}

bool body_scope_at(struct guard *guard, uintptr_t body, uint32_t position, struct body_scope *scope)
{
	*scope = (struct body_scope){ .bci = (int32_t)position >> BCI_SHIFT };
	if (call_of(position) == NO_CALL) {
		scope->method = peek(guard, body + openj9.body_method);
		return scope->method;
	}

	uintptr_t site = site_of(guard, body, position),
		  method = peek(guard, site + openj9.site_method);

	scope->method = method == UINTPTR_MAX ? 0 : method;
	scope->parent = read_u32(guard, site + openj9.site_position) | IS_ONLY_POSITION;
	/* A call is numbered after the one that it is inside of. */
	return method &&
	       (call_of(scope->parent) == NO_CALL || call_of(scope->parent) < call_of(position));
}

/* The first of them, cut to the frames that both have. */
static struct body_position shared_by(struct guard *guard, uintptr_t body, uint32_t before,
				      uint32_t after)
{
	struct body_position shared = { before, call_of(before) != call_of(after) };
	struct body_scope scope;

	while (call_of(shared.position) != call_of(after)) {
		uint32_t *deeper = (call_of(shared.position) + 1) % (NO_CALL + 1) >
						   (call_of(after) + 1) % (NO_CALL + 1)
					   ? &shared.position
					   : &after;

		if (!body_scope_at(guard, body, *deeper, &scope))
			return (struct body_position){ OUTERMOST_ENTRY, true };
		*deeper = scope.parent;
	}
	return shared;
}

/* After the position, a map for the collector has two words on registers, perhaps a list of those
 * with internal pointers, the bits of the frame's slots and perhaps as many for monitors. */
static uintptr_t skip_map(struct guard *guard, uintptr_t atlas, uintptr_t at, uint32_t position)
{
	uintptr_t bytes = peek_u16(guard, atlas + openj9.atlas_map_bytes);

	if (position & IS_ONLY_POSITION)
		return at;
	at += sizeof(uint32_t);
	if (read_u32(guard, at) >> 31 && peek(guard, atlas + openj9.atlas_internal_pointers))
		at += peek_u8(guard, at + sizeof(uint32_t)) + 1U;
	at += sizeof(uint32_t) + bytes;
	return at + (peek_u8(guard, at - 1) & 0x80 ? bytes : 0);
}

struct body_position body_position_at(struct guard *guard, uintptr_t body, uintptr_t pc,
				      bool is_return_address)
{
	uintptr_t flags = peek(guard, body + openj9.body_flags);
	uintptr_t atlas = flags & openj9.is_stub ? 0 : peek(guard, body + openj9.body_atlas);
	uintptr_t offset = pc - is_return_address - peek(guard, body + openj9.body_start);
	unsigned width = flags & openj9.has_wide_offsets ? 4 : 2;
	uint32_t before = OUTERMOST_ENTRY, after = OUTERMOST_ENTRY;
	bool is_exact = is_return_address;

	if (!atlas)
		return (struct body_position){ OUTERMOST_ENTRY, false };

	uintptr_t at = atlas + openj9.atlas_size + peek_u16(guard, atlas + openj9.atlas_map_bytes);

	for (unsigned left = peek_u16(guard, atlas + openj9.atlas_maps); left > 0; left--) {
		uint32_t start = width == 4 ? read_u32(guard, at) : (uint16_t)read_u32(guard, at);
		uint32_t position = read_u32(guard, at + width);

		if (start > offset) {
			after = position | IS_ONLY_POSITION;
			break;
		}
		before = position | IS_ONLY_POSITION;
		is_exact |= start == offset;
		at = skip_map(guard, atlas, at + width + sizeof(position), position);
	}
	return is_exact ? (struct body_position){ before, false }
			: shared_by(guard, body, before, after);
}
