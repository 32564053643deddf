#include "walker/hotspot/blob.h"

#include "platform/arch/emulate.h"
#include "platform/arch/hot.h"
#include "walker/hotspot/peek.h"

enum {
	FREE_SEGMENT = 255,
	TOP_TIER = 4,
	DESC_SIZE = 16,
	MAX_DESCS = 1 << 20
};

static const struct code_heap *heap_holding(uintptr_t pc)
{
	for (unsigned i = 0; i < hotspot.heap_count; i++)
		if (range_holds(hotspot.heaps[i].memory, pc))
			return &hotspot.heaps[i];
	return NULL;
}

static uintptr_t segment_of(const struct code_heap *heap, uintptr_t pc)
{
	return (pc - heap->memory.start) >> heap->segment_shift;
}

uintptr_t blob_find(struct guard *guard, uintptr_t pc)
{
	const struct code_heap *heap = heap_holding(pc);

	if (!heap)
		return 0;

	uintptr_t segment = segment_of(heap, pc);
	unsigned back;

	while ((back = peek_u8(guard, heap->segment_map + segment)) != 0) {
		if (back == FREE_SEGMENT || back > segment)
			return 0;
		segment -= back;
	}

	uintptr_t block = heap->memory.start + (segment << heap->segment_shift);
	uintptr_t blob = block + hotspot.block_size;

	hot_prefetch((void *)block, (void *)(blob + hotspot.compile_id + 64));
	if (peek_u8(guard, block + hotspot.block_used) != 1)
		return 0;
	return range_holds(blob_range(guard, blob), pc) ? blob : 0;
}

void blob_prefetch(uintptr_t pc)
{
	const struct code_heap *heap = heap_holding(pc);

	if (heap)
		__builtin_prefetch((void *)(heap->segment_map + segment_of(heap, pc)));
	__builtin_prefetch((void *)pc);
}

enum blob_kind blob_kind_of(struct guard *guard, uintptr_t blob)
{
	/* The first eight bytes of "nmethod" and of "native nmethod". */
	const uintptr_t method = 0x00646f6874656d6e, native_method = 0x6e2065766974616e;
	uintptr_t name = peek(guard, peek(guard, blob + hotspot.blob.name));

	return name == method	       ? BLOB_METHOD
	       : name == native_method ? BLOB_NATIVE_METHOD
				       : BLOB_STUB;
}

bool blob_is_named(struct guard *guard, uintptr_t blob, const char first_eight[8])
{
	uintptr_t name = peek(guard, peek(guard, blob + hotspot.blob.name));

	return __builtin_memcmp(&name, first_eight, sizeof(name)) == 0;
}

bool blob_holds_routines(struct guard *guard, uintptr_t blob)
{
	return blob_is_named(guard, blob, "StubRout");
}

bool blob_is_optimized(struct guard *guard, uintptr_t blob)
{
	return peek_u8(guard, blob + hotspot.blob.tier) == TOP_TIER;
}

/* Graal saves it only in a method that has safepoints. Their maps start with their count. */
bool blob_saves_fp(struct guard *guard, uintptr_t blob)
{
	return !hotspot.blob.may_be_graals || !blob_is_optimized(guard, blob) ||
	       peek_u32(guard, peek(guard, blob + hotspot.blob.oop_maps)) > 0;
}

uintptr_t blob_address(struct guard *guard, uintptr_t blob, const struct blob_place *place)
{
	uintptr_t address = place->pointer < 0 ? blob : peek(guard, blob + place->pointer);

	if (place->offset >= 0)
		address += (int32_t)peek_u32(guard, blob + place->offset);
	if (place->short_offset >= 0)
		address += peek_u16(guard, blob + place->short_offset);
	return address - place->bytes_back;
}

struct address_range blob_range(struct guard *guard, uintptr_t blob)
{
	return (struct address_range){ blob, blob + peek_u32(guard, blob + hotspot.blob.size) };
}

uintptr_t blob_frame_size(struct guard *guard, uintptr_t blob)
{
	int32_t words = (int32_t)peek_u32(guard, blob + hotspot.blob.frame_size);

	return words > 0 ? words * sizeof(uintptr_t) : 0;
}

uintptr_t blob_frame_complete(struct guard *guard, uintptr_t blob)
{
	uint32_t field = peek_u32(guard, blob + hotspot.blob.frame_complete);

	return blob_address(guard, blob, &hotspot.blob.code) +
	       (hotspot.blob.frame_complete_is_short ? (int16_t)field : (int32_t)field);
}

/* One that calls the VM's stub leaves its own end as the return address. */
static bool is_handler(struct guard *guard, uintptr_t handler, uintptr_t pc)
{
	return pc == handler || (pc == handler + ARCH_CALL_SIZE && code_calls_away(guard, handler));
}

bool blob_is_deopt_handler(struct guard *guard, uintptr_t blob, uintptr_t pc)
{
	return is_handler(guard, blob_address(guard, blob, &hotspot.blob.deopt_handler), pc) ||
	       is_handler(guard, blob_address(guard, blob, &hotspot.blob.deopt_mh_handler), pc);
}

/* The handlers follow it. One that a method lacks is given a place before its code. */
static uintptr_t body_end(struct guard *guard, uintptr_t blob, uintptr_t code)
{
	uintptr_t handler = blob_address(guard, blob, &hotspot.blob.exception_handler);

	if (handler <= code)
		handler = blob_address(guard, blob, &hotspot.blob.deopt_handler);
	return handler > code ? handler : blob_range(guard, blob).end;
}

struct blob_descs blob_descs_of(struct guard *guard, uintptr_t blob)
{
	uintptr_t first = blob_address(guard, blob, &hotspot.blob.descs);
	uintptr_t count = (blob_address(guard, blob, &hotspot.blob.descs_end) - first) / DESC_SIZE;
	uintptr_t code = blob_address(guard, blob, &hotspot.blob.code);

	/* A search of the descriptions ends in these two. */
	__builtin_prefetch((void *)blob_address(guard, blob, &hotspot.blob.scopes));
	__builtin_prefetch((void *)blob_address(guard, blob, &hotspot.blob.metadata));
	return (struct blob_descs){
		.code = code,
		.first = first,
		.count = count <= MAX_DESCS ? (uint32_t)count : 0,
		.code_size = (uint32_t)(body_end(guard, blob, code) - code),
	};
}

struct blob_desc blob_desc_at(struct guard *guard, const struct blob_descs *descs, uint32_t index)
{
	if (index >= descs->count)
		return (struct blob_desc){ 0 };

	uintptr_t offsets = peek(guard, descs->first + (uintptr_t)index * DESC_SIZE);

	return (struct blob_desc){ descs->code + (int32_t)offsets, offsets >> 32, index };
}

struct blob_desc blob_desc_from(struct guard *guard, const struct blob_descs *descs, uintptr_t pc)
{
	uint32_t low = 0, high = descs->count;
	struct blob_desc found = { 0 };

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		/* These are cold: have both next probes on their way. */
		__builtin_prefetch(
			(void *)(descs->first + (uintptr_t)(low + middle) / 2 * DESC_SIZE));
		__builtin_prefetch(
			(void *)(descs->first + (uintptr_t)(middle + high) / 2 * DESC_SIZE));

		struct blob_desc desc = blob_desc_at(guard, descs, middle);

		if (desc.pc < pc) {
			low = middle + 1;
		} else {
			high = middle;
			found = desc;
		}
	}
	return found;
}

static struct peek_stream open_scope(struct guard *guard, uintptr_t blob, uint32_t offset)
{
	return (struct peek_stream){ guard,
				     blob_address(guard, blob, &hotspot.blob.scopes) + offset,
				     hotspot.blob.varint_bias };
}

/* Where its locals, its operands and its locks are follows its parent, method and bci. */
bool blob_scope_has_values(struct guard *guard, uintptr_t blob, uint32_t offset)
{
	struct peek_stream stream = open_scope(guard, blob, offset);

	if (!offset)
		return false;
	for (unsigned skipped = 0; skipped < 3; skipped++)
		peek_varint(&stream);

	uint32_t locals = peek_varint(&stream), operands = peek_varint(&stream);

	return locals || operands || peek_varint(&stream);
}

bool blob_scope_at(struct guard *guard, uintptr_t blob, uint32_t offset, struct blob_scope *scope)
{
	struct peek_stream stream = open_scope(guard, blob, offset);

	scope->parent = peek_varint(&stream);

	uintptr_t index = peek_varint(&stream);

	scope->bci = (int)(peek_varint(&stream) - 1);
	scope->method = peek(guard, blob_address(guard, blob, &hotspot.blob.metadata) +
					    (index - 1) * sizeof(uintptr_t));
	/* A parent is written before its children, so a chain that passes this check ends. */
	return scope->parent < offset && index > 0 && scope->bci >= -1 && scope->bci <= UINT16_MAX;
}
