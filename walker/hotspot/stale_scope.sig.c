#include "walker/hotspot/stale_scope.h"

#include "walker/hotspot/method.h"

enum {
	MAX_DEPTH = 32,
	MAX_DISTANCE = 4
};

/* The first scope other than `skipped` in one direction from an index, or zero. */
static uint32_t nearest(struct guard *guard, const struct pc_descs *descs, uint32_t from,
			int direction, uint32_t skipped)
{
	for (int distance = 1; distance <= MAX_DISTANCE; distance++) {
		uint32_t scope = pc_desc_at(guard, descs, from + direction * distance).scope;

		if (scope && scope != skipped)
			return scope;
	}
	return 0;
}

/* Innermost first. Returns the depth, or zero if that is too great or a scope is not sound. */
static unsigned read_chain(struct guard *guard, uintptr_t nmethod, uint32_t offset,
			   uint32_t chain[MAX_DEPTH])
{
	struct scope_desc scope = { .parent = offset };
	unsigned depth = 0;

	for (; scope.parent; depth++) {
		if (depth == MAX_DEPTH)
			return 0;
		chain[depth] = scope.parent;
		if (!scope_desc_at(guard, nmethod, scope.parent, &scope))
			return 0;
	}
	return depth;
}

static uint32_t innermost_shared(struct guard *guard, uintptr_t nmethod, uint32_t before,
				 uint32_t after)
{
	uint32_t left[MAX_DEPTH], right[MAX_DEPTH], shared = 0;
	unsigned left_depth = read_chain(guard, nmethod, before, left);
	unsigned right_depth = read_chain(guard, nmethod, after, right);
	struct scope_desc a, b;

	while (left_depth > 0 && right_depth > 0) {
		if (!scope_desc_at(guard, nmethod, left[--left_depth], &a) ||
		    !scope_desc_at(guard, nmethod, right[--right_depth], &b) ||
		    a.method != b.method)
			break;
		shared = right[right_depth];
		if (a.bci != b.bci)
			break;
	}
	return shared;
}

uint32_t stale_scope_correct(struct guard *guard, uintptr_t nmethod, const struct pc_descs *descs,
			     struct pc_desc desc)
{
	struct scope_desc scope;

	/* The last code of a method is made last, so if any scope is stale it has that one. */
	if (desc.scope != nearest(guard, descs, descs->count, -1, 0) ||
	    !scope_desc_at(guard, nmethod, desc.scope, &scope) ||
	    !method_invokes_at(guard, scope.method, scope.bci))
		return desc.scope;

	uint32_t before = nearest(guard, descs, desc.index, -1, desc.scope);
	uint32_t after = nearest(guard, descs, desc.index, 1, desc.scope);

	return before && after ? innermost_shared(guard, nmethod, before, after) : desc.scope;
}
