#include "walker/hotspot/nmethod.h"

#include "platform/arch/emulate.h"
#include "walker/hotspot/peek.h"

enum {
	TOP_TIER = 4,
	PC_DESC_SIZE = 16,
	MAX_PC_DESCS = 1 << 20
};

bool nmethod_is_optimized(struct guard *guard, uintptr_t nmethod)
{
	return peek_u8(guard, nmethod + hotspot.nmethod.tier) == TOP_TIER;
}

/* Graal saves fp only in a method that has safepoints. Their maps start with their count. */
bool nmethod_saves_fp(struct guard *guard, uintptr_t nmethod)
{
	return !hotspot.nmethod.may_be_graals || !nmethod_is_optimized(guard, nmethod) ||
	       peek_u32(guard, peek(guard, nmethod + hotspot.blob.oop_maps)) > 0;
}

/* A handler that calls the VM's stub leaves its own end as the return address. */
static bool is_handler(struct guard *guard, uintptr_t handler, uintptr_t pc)
{
	return pc == handler || (pc == handler + ARCH_CALL_SIZE && code_calls_away(guard, handler));
}

bool nmethod_is_deopt_handler(struct guard *guard, uintptr_t nmethod, uintptr_t pc)
{
	return is_handler(guard, blob_address(guard, nmethod, &hotspot.nmethod.deopt_handler),
			  pc) ||
	       is_handler(guard, blob_address(guard, nmethod, &hotspot.nmethod.deopt_mh_handler),
			  pc);
}

/* The handlers follow the body. A handler that a method lacks is given a place before its code. */
static uintptr_t body_end(struct guard *guard, uintptr_t nmethod, uintptr_t code)
{
	uintptr_t handler = blob_address(guard, nmethod, &hotspot.nmethod.exception_handler);

	if (handler <= code)
		handler = blob_address(guard, nmethod, &hotspot.nmethod.deopt_handler);
	return handler > code ? handler : blob_range(guard, nmethod).end;
}

struct pc_descs pc_descs_of(struct guard *guard, uintptr_t nmethod)
{
	uintptr_t first = blob_address(guard, nmethod, &hotspot.nmethod.pc_descs);
	uintptr_t count = (blob_address(guard, nmethod, &hotspot.nmethod.pc_descs_end) - first) /
			  PC_DESC_SIZE;
	uintptr_t code = blob_address(guard, nmethod, &hotspot.blob.code);

	/* A search of the PcDescs ends in the scopes and the metadata. */
	__builtin_prefetch((void *)blob_address(guard, nmethod, &hotspot.nmethod.scopes));
	__builtin_prefetch((void *)blob_address(guard, nmethod, &hotspot.nmethod.metadata));
	return (struct pc_descs){
		.code = code,
		.first = first,
		.count = count <= MAX_PC_DESCS ? (uint32_t)count : 0,
		.code_size = (uint32_t)(body_end(guard, nmethod, code) - code),
	};
}

struct pc_desc pc_desc_at(struct guard *guard, const struct pc_descs *descs, uint32_t index)
{
	if (index >= descs->count)
		return (struct pc_desc){ 0 };

	uintptr_t offsets = peek(guard, descs->first + (uintptr_t)index * PC_DESC_SIZE);

	return (struct pc_desc){ descs->code + (int32_t)offsets, offsets >> 32, index };
}

struct pc_desc pc_desc_from(struct guard *guard, const struct pc_descs *descs, uintptr_t pc)
{
	uint32_t low = 0, high = descs->count;
	struct pc_desc found = { 0 };

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		/* These are cold: have both next probes on their way. */
		__builtin_prefetch(
			(void *)(descs->first + (uintptr_t)(low + middle) / 2 * PC_DESC_SIZE));
		__builtin_prefetch(
			(void *)(descs->first + (uintptr_t)(middle + high) / 2 * PC_DESC_SIZE));

		struct pc_desc desc = pc_desc_at(guard, descs, middle);

		if (desc.pc < pc) {
			low = middle + 1;
		} else {
			high = middle;
			found = desc;
		}
	}
	return found;
}

static struct peek_stream open_scope(struct guard *guard, uintptr_t nmethod, uint32_t offset)
{
	return (struct peek_stream){ guard,
				     blob_address(guard, nmethod, &hotspot.nmethod.scopes) + offset,
				     hotspot.blob.varint_bias };
}

/* Where its locals, its operands and its locks are follows its parent, method and bci. */
bool scope_desc_has_values(struct guard *guard, uintptr_t nmethod, uint32_t offset)
{
	struct peek_stream stream = open_scope(guard, nmethod, offset);

	if (!offset)
		return false;
	for (unsigned skipped = 0; skipped < 3; skipped++)
		peek_varint(&stream);

	uint32_t locals = peek_varint(&stream), operands = peek_varint(&stream);

	return locals || operands || peek_varint(&stream);
}

bool scope_desc_at(struct guard *guard, uintptr_t nmethod, uint32_t offset,
		   struct scope_desc *scope)
{
	struct peek_stream stream = open_scope(guard, nmethod, offset);

	scope->parent = peek_varint(&stream);

	uintptr_t index = peek_varint(&stream);

	scope->bci = (int)(peek_varint(&stream) - 1);
	scope->method = peek(guard, blob_address(guard, nmethod, &hotspot.nmethod.metadata) +
					    (index - 1) * sizeof(uintptr_t));
	/* A parent is written before its children, so a chain that passes this check ends. */
	return scope->parent < offset && index > 0 && scope->bci >= -1 && scope->bci <= UINT16_MAX;
}
