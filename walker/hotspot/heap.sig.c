#include "walker/hotspot/heap.h"

#include "platform/arch/hot.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/zgc.h"
#include "walker/java_trace.h"

#define COLLECTING UINT64_MAX

/* Reads of the heap lie between two of these, as with a sequence lock. The fences keep them there.
 */
EVERY_SAMPLE uint64_t heap_epoch(void)
{
	if (!hotspot.heap.gc_active)
		return COLLECTING;
	atomic_thread_fence(memory_order_acquire);

	uint32_t count = __atomic_load_n((const uint32_t *)hotspot.heap.gc_count, __ATOMIC_ACQUIRE);

	/* ZGC's pauses move nothing, but give the colours new meanings. */
	if (hotspot.zgc.colors)
		return __atomic_load_n((const uintptr_t *)hotspot.zgc.colors, __ATOMIC_ACQUIRE) ^
		       (uint64_t)count << 16;
	return __atomic_load_n((const bool *)hotspot.heap.gc_active, __ATOMIC_ACQUIRE) ? COLLECTING
										       : count;
}

EVERY_SAMPLE bool heap_unmoved(uint64_t epoch)
{
	return epoch != COLLECTING && heap_epoch() == epoch;
}

/* Shenandoah leaves the address of the new copy in the old one's header. */
static uintptr_t forwarded(struct guard *guard, uintptr_t object)
{
	uintptr_t header = hotspot.heap.forwarding ? peek(guard, object) : 0;

	return (header & 3) == 3 && header > 3 ? header & ~(uintptr_t)3 : object;
}

EVERY_SAMPLE struct heap_object heap_pursue_root(struct guard *guard, uintptr_t slot)
{
	uintptr_t reference = peek(guard, slot);

	return hotspot.zgc.colors ? zgc_load(guard, reference)
				  : (struct heap_object){ .address = forwarded(guard, reference) };
}

EVERY_SAMPLE uintptr_t heap_root(struct guard *guard, uintptr_t slot)
{
	struct heap_object object = heap_pursue_root(guard, slot);

	return object.unsettled ? HEAP_STALE : object.address;
}

bool heap_has_stayed(struct guard *guard, struct heap_object object)
{
	/* What was read of it comes before this look at whether it had moved. */
	atomic_thread_fence(memory_order_acquire);
	return !object.unsettled || zgc_load(guard, object.unsettled).address == object.address;
}

struct heap_object heap_pursue_field(struct guard *guard, struct heap_object holder, int offset)
{
	if (!hotspot.zgc.colors || holder.address <= HEAP_STALE)
		return (struct heap_object){ .address = heap_field(guard, holder.address, offset) };

	uintptr_t reference = peek(guard, holder.address + offset);

	/* An object moves only once in an epoch. */
	if (!heap_has_stayed(guard, holder))
		reference = peek(guard, zgc_load(guard, holder.unsettled).address + offset);
	return zgc_load(guard, reference);
}

EVERY_SAMPLE uintptr_t heap_field(struct guard *guard, uintptr_t object, int offset)
{
	if (object <= HEAP_STALE)
		return object;
	if (!hotspot.heap.narrow)
		return heap_root(guard, object + offset);

	uintptr_t narrow = peek_u32(guard, object + offset);

	if (!narrow)
		return 0;
	return forwarded(guard, hotspot.heap.narrow_base + (narrow << hotspot.heap.narrow_shift));
}

EVERY_SAMPLE bool heap_copy_thread_name(struct guard *guard, uintptr_t thread, bool is_virtual,
					struct trace *trace)
{
	uintptr_t name = heap_field(guard, thread, hotspot.heap.thread_name);
	uintptr_t text = heap_field(guard, name, hotspot.heap.string_value);

	if (text <= HEAP_STALE)
		return false;

	/* Before compact strings the array held UTF-16 chars, not bytes. */
	bool has_coder = hotspot.heap.string_coder > 0;
	size_t size = (size_t)peek_u32(guard, text + hotspot.heap.array_length) << !has_coder;
	struct trace_name head = {
		.size = size < TRACE_NAME_MAX ? size : TRACE_NAME_MAX,
		.utf16 = !has_coder || peek_u8(guard, name + hotspot.heap.string_coder),
		.is_virtual = is_virtual,
	};
	uint64_t *item = size ? trace_reserve(trace, 1 + trace_words_for(head.size)) : NULL;

	if (!item)
		return false;
	*item = trace_name_word(head);
	if (guard_copy(guard, item + 1, text + hotspot.heap.array_elements, head.size))
		return true;
	trace->at = item;
	return false;
}

EVERY_SAMPLE uintptr_t heap_thread_slot(struct guard *guard, uintptr_t thread, bool mounted)
{
	uintptr_t slot = thread + (mounted ? hotspot.thread.virtual_object : hotspot.thread.object);

	return hotspot.thread.object_is_handle ? peek(guard, slot) : slot;
}
