/* scopes.h - compares a compiled method's scopes, and tells which of them can be believed.
 *
 * A scope is an offset in the method's data. Zero stands for the method itself, with nothing
 * inlined. Context: the consumer. */
#pragma once

#include "walker/hotspot/nmethod.h"

/* PcDescs this close together seldom have another method's code between them. */
enum {
	NEIGHBOUR_BYTES = 64
};

enum scopes_order {
	SCOPES_UNCHECKED,
	SCOPES_IN_ORDER,
	SCOPES_SHUFFLED,
};

struct scopes {
	struct guard *guard;
	uintptr_t nmethod;
	struct pc_descs descs;
	enum scopes_order order;
};

/* Its innermost frame. The method is zero if the scope is not sound. */
struct scope_desc scopes_read(const struct scopes *scopes, uint32_t scope);

/* True if that frame is at a call, which may be to an intrinsic or an inlined method. */
bool scopes_is_invoke(const struct scopes *scopes, uint32_t scope);

/* How many frames a scope has, and how many of them, from the outermost, another has too. */
unsigned scopes_depth(const struct scopes *scopes, uint32_t scope);
unsigned scopes_shared_depth(const struct scopes *scopes, uint32_t scope, uint32_t other);
/* True if they differ at most in their lines. */
bool scopes_agree(const struct scopes *scopes, uint32_t scope, uint32_t other);
/* The scope of its outermost frames. */
uint32_t scopes_cut(const struct scopes *scopes, uint32_t scope, unsigned depth);

/* For a scope that is no safepoint's: false if C2 has put it on code that it has nothing to do
 * with. */
bool scopes_is_credible(struct scopes *scopes, uint32_t scope);
