/* blob.h - the VM's own tables from a pc to its code blob, and on to its scopes.
 * Context: signal. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/hotspot/layout.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_METHOD,
	BLOB_NATIVE_METHOD, /* the wrapper of a native method */
};

/* Zero if no live blob holds the pc. */
uintptr_t blob_find(struct guard *guard, uintptr_t pc);
/* Asks for the code at the pc, and for what finding its blob reads first. */
void blob_prefetch(uintptr_t pc);
enum blob_kind blob_kind_of(struct guard *guard, uintptr_t blob);
bool blob_is_named(struct guard *guard, uintptr_t blob, const char first_eight[8]);
/* True for the blobs that hold the intrinsics. */
bool blob_holds_routines(struct guard *guard, uintptr_t blob);
/* True for a method from C2 or Graal. */
bool blob_is_optimized(struct guard *guard, uintptr_t blob);
/* False if it may keep its caller's frame pointer in a register, not in its frame. */
bool blob_saves_fp(struct guard *guard, uintptr_t blob);
uintptr_t blob_address(struct guard *guard, uintptr_t blob, const struct blob_place *place);
struct address_range blob_range(struct guard *guard, uintptr_t blob);
/* In bytes, with the return address. Zero for a stub that does not declare one. */
uintptr_t blob_frame_size(struct guard *guard, uintptr_t blob);
/* The first pc after the prologue. */
uintptr_t blob_frame_complete(struct guard *guard, uintptr_t blob);
/* Deoptimisation redirects a frame's return address to one of these. */
bool blob_is_deopt_handler(struct guard *guard, uintptr_t blob, uintptr_t pc);

/* A compiled method's sorted descriptions of its pcs. Each covers the code that ends at its pc. */
struct blob_descs {
	uintptr_t code, first;
	uint32_t count, code_size;
};

struct blob_desc {
	uintptr_t pc;	/* zero: there is none */
	uint32_t scope; /* zero: none */
	uint32_t index;
};

struct blob_descs blob_descs_of(struct guard *guard, uintptr_t blob);
struct blob_desc blob_desc_at(struct guard *guard, const struct blob_descs *descs, uint32_t index);
/* The first whose pc is not below `pc`. */
struct blob_desc blob_desc_from(struct guard *guard, const struct blob_descs *descs, uintptr_t pc);

struct blob_scope {
	uint32_t parent; /* zero for the compiled method itself */
	uintptr_t method;
	int bci;
};

/* False if the scope is not sound. */
bool blob_scope_at(struct guard *guard, uintptr_t blob, uint32_t offset, struct blob_scope *scope);
/* Only that of a safepoint says where its frame keeps its values. */
bool blob_scope_has_values(struct guard *guard, uintptr_t blob, uint32_t offset);
