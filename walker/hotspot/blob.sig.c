#include "walker/hotspot/blob.h"

#include "platform/arch/hot.h"
#include "walker/hotspot/peek.h"

enum {
	FREE_SEGMENT = 255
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

	return name == method	       ? BLOB_NMETHOD
	       : name == native_method ? BLOB_NATIVE_NMETHOD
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
