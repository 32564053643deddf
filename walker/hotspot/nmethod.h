/* nmethod.h - the CodeBlob of a compiled method, with its PcDescs and ScopeDescs.
 * Context: signal. */
#pragma once

#include "walker/hotspot/blob.h"

/* True for a method from C2 or Graal. */
bool nmethod_is_optimized(struct guard *guard, uintptr_t nmethod);
/* False if the nmethod may keep its caller's frame pointer in a register, not in its frame. */
bool nmethod_saves_fp(struct guard *guard, uintptr_t nmethod);
/* Deoptimisation redirects a frame's return address to a deopt handler. */
bool nmethod_is_deopt_handler(struct guard *guard, uintptr_t nmethod, uintptr_t pc);

/* An nmethod's PcDescs, sorted by pc. Each covers the code that ends at its pc. */
struct pc_descs {
	uintptr_t code, first;
	uint32_t count, code_size;
};

struct pc_desc {
	uintptr_t pc;	/* zero: there is none */
	uint32_t scope; /* zero: none */
	uint32_t index;
};

struct pc_descs pc_descs_of(struct guard *guard, uintptr_t nmethod);
struct pc_desc pc_desc_at(struct guard *guard, const struct pc_descs *descs, uint32_t index);
/* The first PcDesc whose pc is not below `pc`. */
struct pc_desc pc_desc_from(struct guard *guard, const struct pc_descs *descs, uintptr_t pc);

struct scope_desc {
	uint32_t parent; /* zero for the compiled method itself */
	uintptr_t method;
	int bci;
};

/* False if the scope is not sound. */
bool scope_desc_at(struct guard *guard, uintptr_t nmethod, uint32_t offset,
		   struct scope_desc *scope);
/* Only a safepoint's ScopeDesc says where its frame keeps its values. */
bool scope_desc_has_values(struct guard *guard, uintptr_t nmethod, uint32_t offset);
