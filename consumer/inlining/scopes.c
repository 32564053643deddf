#include "consumer/inlining/scopes.h"

#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"

#include <sys/param.h>

enum {
	MAX_DEPTH = 128,
	STALE_FROM_COUNT = 3,
	/* C2 renumbers once 2,000 nodes are dead, which takes a large method. */
	SHUFFLED_FROM_DESCS = 128,
	JDK_WITHOUT_SHUFFLING = 21,
	ENOUGH_NEIGHBOURS = 24,
};

struct scope_desc scopes_read(const struct scopes *scopes, uint32_t scope)
{
	struct scope_desc frame = { .method = peek(scopes->guard,
						   scopes->nmethod + hotspot.nmethod.method) };

	if (scope && !scope_desc_at(scopes->guard, scopes->nmethod, scope, &frame))
		return (struct scope_desc){ 0 };
	return frame;
}

bool scopes_is_invoke(const struct scopes *scopes, uint32_t scope)
{
	struct scope_desc frame = scopes_read(scopes, scope);

	return method_invokes_at(scopes->guard, frame.method, frame.bci);
}

/* Innermost first. Returns how many. */
static unsigned read_methods(const struct scopes *scopes, uint32_t scope,
			     uintptr_t methods[MAX_DEPTH])
{
	unsigned depth = 0;

	do {
		struct scope_desc frame = scopes_read(scopes, scope);

		methods[depth++] = frame.method;
		scope = frame.parent;
	} while (scope && depth < MAX_DEPTH);
	return depth;
}

unsigned scopes_depth(const struct scopes *scopes, uint32_t scope)
{
	uintptr_t methods[MAX_DEPTH];

	return read_methods(scopes, scope, methods);
}

/* By method alone: JDK 8 gives the callers of a frame wrong lines. */
unsigned scopes_shared_depth(const struct scopes *scopes, uint32_t scope, uint32_t other)
{
	uintptr_t ours[MAX_DEPTH], theirs[MAX_DEPTH];
	unsigned our_depth = read_methods(scopes, scope, ours);
	unsigned their_depth = read_methods(scopes, other, theirs), shared = 0;

	while (our_depth > 0 && their_depth > 0 && ours[--our_depth] == theirs[--their_depth])
		shared++;
	return shared;
}

bool scopes_agree(const struct scopes *scopes, uint32_t scope, uint32_t other)
{
	if (scopes_read(scopes, scope).method != scopes_read(scopes, other).method)
		return false;
	return scopes_shared_depth(scopes, scope, other) ==
	       MAX(scopes_depth(scopes, scope), scopes_depth(scopes, other));
}

uint32_t scopes_cut(const struct scopes *scopes, uint32_t scope, unsigned depth)
{
	for (unsigned frames = scopes_depth(scopes, scope); frames > depth; frames--)
		scope = scopes_read(scopes, scope).parent;
	return scope;
}

/* After C2 inlines a call late (boxing, string concatenation, method handles), every node that it
 * makes carries that call's position (LateInlineCallGenerator::do_late_inline). Many take no bytes,
 * and so replace the position of the instruction before them (NonSafepointEmitter). */
static bool is_stale(const struct scopes *scopes, uint32_t scope)
{
	unsigned count = 0;

	if (!scopes_is_invoke(scopes, scope))
		return false;
	for (uint32_t i = 0; i < scopes->descs.count && count < STALE_FROM_COUNT; i++)
		count += pc_desc_at(scopes->guard, &scopes->descs, i).scope == scope;
	return count == STALE_FROM_COUNT;
}

/* C2 may renumber its nodes and leave their positions under the old numbers (JDK-8201516). Then the
 * code beside a safepoint is hardly ever said to be in its method; otherwise over half of it is. */
static bool is_shuffled(const struct scopes *scopes)
{
	struct pc_desc previous = { 0 };
	unsigned neighbours = 0, agreeing = 0;
	bool was_safepoint = false;

	if (hotspot.version >= JDK_WITHOUT_SHUFFLING || scopes->descs.count < SHUFFLED_FROM_DESCS)
		return false;
	for (uint32_t i = 0; i < scopes->descs.count && neighbours < ENOUGH_NEIGHBOURS; i++) {
		struct pc_desc desc = pc_desc_at(scopes->guard, &scopes->descs, i);
		bool is_safepoint =
			scope_desc_has_values(scopes->guard, scopes->nmethod, desc.scope);

		if (desc.scope && previous.scope && is_safepoint != was_safepoint &&
		    desc.pc - previous.pc <= NEIGHBOUR_BYTES &&
		    !is_stale(scopes, is_safepoint ? previous.scope : desc.scope)) {
			neighbours++;
			agreeing += scopes_agree(scopes, desc.scope, previous.scope);
		}
		previous = desc;
		was_safepoint = is_safepoint;
	}
	return neighbours == ENOUGH_NEIGHBOURS && agreeing < ENOUGH_NEIGHBOURS / 6;
}

bool scopes_is_credible(struct scopes *scopes, uint32_t scope)
{
	if (!nmethod_is_optimized(scopes->guard, scopes->nmethod))
		return true;
	if (scopes->order == SCOPES_UNCHECKED)
		scopes->order = is_shuffled(scopes) ? SCOPES_SHUFFLED : SCOPES_IN_ORDER;
	return scopes->order == SCOPES_IN_ORDER && !is_stale(scopes, scope);
}
