/* A mounted virtual thread has only its newest frames on the stack. The rest are still frozen in
 * a chain of heap chunks, laid out as on a stack, so the same steps walk them. */
#include "walker/hotspot/blob.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/steps.h"

/* A ContinuationEntry lies just below the frame pointer of Continuation.enterSpecial. */
enum {
	ENTRY_SIZE = 64,
	ENTRY_PARENT = 8,
	ENTRY_CONTINUATION = 16,
	MAX_EMPTY_CHUNKS = 16,
	MAX_NESTING = 64
};

static bool is_intrinsic_named(struct guard *guard, uintptr_t blob, const char *name)
{
	return hotspot.return_barrier && blob_kind_of(guard, blob) == BLOB_NATIVE_NMETHOD &&
	       method_is_named(guard, peek(guard, blob + hotspot.nmethod.method), name);
}

bool continuation_is_entry(struct guard *guard, uintptr_t blob)
{
	return is_intrinsic_named(guard, blob, "enterSpecial");
}

static void leave_continuation(struct walk *walk, struct found *found)
{
	struct guard *guard = &walk->guard;
	uintptr_t fp = walk->entry_fp;
	struct frame caller = { .pc = peek_pc(guard, fp, SLOT_RETURN_PC),
				.sp = fp + 2 * sizeof(uintptr_t),
				.fp = peek_slot(guard, fp, SLOT_LINK) };

	walk->chunk = (struct heap_object){ 0 };
	walk->frame.sp = fp;
	if (!stub_is_return_address(guard, caller.pc)) {
		walk_break(walk, MARK_CONTINUATION);
		return;
	}
	if (walk->in_virtual_thread && !peek(guard, fp - ENTRY_SIZE + ENTRY_PARENT))
		found->kind = FOUND_CARRIER;
	walk_move(walk, caller, ARRIVED_FROM_JAVA, MARK_CONTINUATION);
}

static uint32_t bottom_of(struct guard *guard, uintptr_t chunk)
{
	if (hotspot.heap.chunk_bottom)
		return peek_u32(guard, chunk + hotspot.heap.chunk_bottom);
	return peek_u32(guard, chunk + hotspot.heap.chunk_size) -
	       peek_u32(guard, chunk + hotspot.heap.chunk_argument_size);
}

/* False if the chunk is empty. */
static bool open_chunk(struct walk *walk, struct heap_object chunk)
{
	struct guard *guard = &walk->guard;
	uintptr_t stack = chunk.address + hotspot.heap.chunk_stack;
	uintptr_t sp =
		stack + peek_u32(guard, chunk.address + hotspot.heap.chunk_sp) * sizeof(uintptr_t);
	uintptr_t bottom = stack + bottom_of(guard, chunk.address) * sizeof(uintptr_t);

	if (sp >= bottom)
		return false;
	walk->chunk = chunk;
	/* The top frame is there however little room it has. */
	walk->chunk_bottom = sp + CHUNK_SLACK < bottom ? bottom - CHUNK_SLACK : sp + 1;
	walk->arrival = ARRIVED_FROM_JAVA;
	walk->frame = (struct frame){ .pc = peek_pc(guard, sp, SLOT_PUSHED_PC),
				      .sp = sp,
				      .fp = sp + (peek_slot(guard, sp, SLOT_PUSHED_FP) - 2) *
							 sizeof(uintptr_t) };
	return true;
}

/* A freeze leaves the frames on the stack until it has copied them, and makes them the chunk's top
 * only then. The top one is the VM's last Java frame or, on a yield, that frame's caller. */
static bool is_copy_of_stack(struct walk *walk)
{
	struct guard *guard = &walk->guard;
	struct anchor top = walk->first_anchor;
	uintptr_t blob = top.sp ? blob_find(guard, top.pc) : 0;

	if (!blob || walk->frame.pc == top.pc)
		return blob != 0;
	return walk->frame.pc ==
		       peek_pc(guard, top.sp + blob_frame_size(guard, blob), SLOT_PUSHED_PC) &&
	       is_intrinsic_named(guard, blob, "doYield");
}

static struct heap_object parent_of(struct guard *guard, struct heap_object chunk)
{
	struct heap_object parent = heap_pursue_field(guard, chunk, hotspot.heap.chunk_parent);

	return heap_has_stayed(guard, chunk) ? parent
					     : (struct heap_object){ .address = HEAP_STALE };
}

static void open_first_with_frames(struct walk *walk, struct heap_object chunk, struct found *found)
{
	for (unsigned i = 0; chunk.address > HEAP_STALE && i < MAX_EMPTY_CHUNKS; i++) {
		if (open_chunk(walk, chunk)) {
			if (!range_holds(hotspot.code, walk->frame.pc) || is_copy_of_stack(walk))
				walk_break(walk, MARK_CONTINUATION);
			return;
		}
		chunk = parent_of(&walk->guard, chunk);
	}
	if (chunk.address || !heap_unmoved(walk->heap_epoch))
		walk_break(walk, MARK_GC);
	else if (!walk->entry_fp)
		walk->ended = true;
	else
		leave_continuation(walk, found);
}

/* ZGC updates references on a stack lazily, and may give them no colour to tell by. */
static struct heap_object take_continuation(struct walk *walk)
{
	struct heap_object innermost = walk->mounted;

	if (!hotspot.zgc.colors)
		return heap_pursue_root(&walk->guard,
					walk->entry_fp - ENTRY_SIZE + ENTRY_CONTINUATION);
	walk->mounted =
		heap_pursue_field(&walk->guard, innermost, hotspot.heap.continuation_parent);
	return innermost;
}

/* Not the saved frame pointer: a fast thaw leaves in it that of an earlier carrier's entry. */
static uintptr_t entry_fp_below_frames(struct walk *walk)
{
	uintptr_t entry = walk->innermost_entry;

	for (unsigned i = 0; entry && entry < walk->frame.sp && i < MAX_NESTING; i++)
		entry = peek(&walk->guard, entry + ENTRY_PARENT);
	return entry ? entry + ENTRY_SIZE : 0;
}

void continuation_enter(struct walk *walk, bool with_frozen, struct found *found)
{
	walk->anchor.sp = 0;
	walk->entry_fp = entry_fp_below_frames(walk);
	if (walk->chunk.address || walk->entry_fp < walk->frame.sp) {
		walk_break(walk, MARK_CONTINUATION);
		return;
	}

	struct heap_object continuation = take_continuation(walk);

	if (!with_frozen) {
		leave_continuation(walk, found);
		found->kind = FOUND_NOTHING;
	} else if (!continuation.address || !hotspot_reached(HOTSPOT_OBJECTS) ||
		   !hotspot.heap.chunk_stack) {
		walk_break(walk, MARK_CONTINUATION);
	} else if (!heap_unmoved(walk->heap_epoch)) {
		walk_break(walk, MARK_GC);
	} else {
		open_first_with_frames(
			walk, heap_pursue_field(&walk->guard, continuation, hotspot.heap.tail),
			found);
	}
}

void continuation_next_chunk(struct walk *walk, struct found *found)
{
	open_first_with_frames(walk, parent_of(&walk->guard, walk->chunk), found);
}

void continuation_open_unmounted(struct walk *walk, uintptr_t slot)
{
	struct guard *guard = &walk->guard;
	struct heap_object continuation = heap_pursue_field(guard, heap_pursue_root(guard, slot),
							    hotspot.heap.virtual_continuation);

	/* Some of its frames may then have been thawed. */
	if (peek_u8(guard, continuation.address + hotspot.heap.continuation_mounted))
		walk_break(walk, MARK_CONTINUATION);
	else
		open_first_with_frames(walk,
				       heap_pursue_field(guard, continuation, hotspot.heap.tail),
				       &(struct found){ 0 });
}
