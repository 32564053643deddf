#include "consumer/inlining/position.h"

#include "walker/hotspot/method.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* The longest that each pattern may be, in instructions. */
	FAST_PATH_LENGTH = 64,
	INTRINSIC_LENGTH = 384,
	RESULT_LENGTH = 12,
	LOCK_BRANCH_GAP = 4,

	INVOKESTATIC = 184,
	MONITORENTER = 194,
};

static struct position known(uint32_t scope)
{
	return (struct position){ .scope = scope };
}

static uint8_t bytecode_of(const struct scopes *scopes, uint32_t scope)
{
	struct scope_desc frame = scopes_read(scopes, scope);

	return method_bytecode_at(scopes->guard, frame.method, frame.bci);
}

/* The guard of a virtual call checks its receiver, and so comes before an inlined method. */
static bool guards_static_call(const struct scopes *scopes, struct landmark landmark)
{
	return landmark.kind == LANDMARK_GUARD &&
	       bytecode_of(scopes, landmark.scope) == INVOKESTATIC;
}

/* The next landmark, if it ends the instruction's own PcDesc and no branch comes first. */
static struct landmark own_landmark(struct landmarks *landmarks, struct instruction *at)
{
	for (; at; at = listing_next(&landmarks->listing, at)) {
		struct landmark landmark = landmarks_at(landmarks, at);

		if (landmark.kind || at->scope || at->kind >= FLOW_BRANCH ||
		    listing_ends_block(&landmarks->listing, at))
			return landmark;
	}
	return (struct landmark){ LANDMARK_NONE, 0 };
}

/* A call to a routine has its own PcDesc, or follows the code that computes its arguments.
 * Zero if neither is there: such a call often stands for the whole of a small inlined method. */
static uint32_t call_scope(struct landmarks *landmarks, struct instruction *call)
{
	struct listing *listing = &landmarks->listing;
	struct instruction *next = call->scope ? NULL : listing_next(listing, call);
	struct landmark landmark =
		landmarks_at(landmarks, next && next->kind == FLOW_PADDING ? next : call);

	if (landmark.kind == LANDMARK_SAFEPOINT ||
	    (landmark.kind && scopes_is_invoke(&landmarks->scopes, landmark.scope)))
		return landmark.scope;
	landmark.kind = LANDMARK_NONE;
	for (struct instruction *at = call; !landmark.kind && !listing_sources(listing, at) &&
					    (at = listing_previous(listing, at));)
		landmark = landmarks_at(landmarks, at);
	return landmark.kind == LANDMARK_PC_DESC || guards_static_call(&landmarks->scopes, landmark)
		       ? landmark.scope
		       : 0;
}

/* An allocation's fast path lies between its guard and the place where its slow path comes back.
 * Returns the guard's scope, or zero. */
static uint32_t fast_path_scope(struct landmarks *landmarks, struct instruction *at)
{
	struct listing *listing = &landmarks->listing;
	struct instruction *guard = at;

	for (unsigned length = 1;
	     length <= FAST_PATH_LENGTH && (guard = listing_previous(listing, guard)); length++) {
		struct landmark landmark = landmarks_at(landmarks, guard);

		if (landmark.kind <= LANDMARK_PC_DESC)
			continue;

		const struct instruction *rejoin = landmarks_rejoin(landmarks, guard);

		while (rejoin && length++ < FAST_PATH_LENGTH && (at = listing_next(listing, at)))
			if (at == rejoin)
				return landmark.scope;
		break;
	}
	return 0;
}

static bool is_jumped_over(struct listing *listing, const struct instruction *at,
			   struct instruction *label)
{
	const struct instruction *source = listing_sources(listing, label);

	while (source && source->start > at->start)
		source = source->next_source;
	return source;
}

/* An intrinsic such as JDK 8's pow is one long node. Its branches meet at its end, just before the
 * guard that checks its result. Returns that guard's scope, or zero. */
static uint32_t intrinsic_scope(struct landmarks *landmarks, struct instruction *from)
{
	struct landmark next = { LANDMARK_NONE, 0 };
	struct instruction *at = from;

	for (unsigned length = 1; !next.kind && length < INTRINSIC_LENGTH &&
				  (at = listing_next(&landmarks->listing, at));
	     length++)
		next = landmarks_at(landmarks, at);
	if (!guards_static_call(&landmarks->scopes, next))
		return 0;
	for (unsigned gap = 0; gap <= RESULT_LENGTH && at && at != from; gap++) {
		if (is_jumped_over(&landmarks->listing, from, at))
			return next.scope;
		at = listing_previous(&landmarks->listing, at);
	}
	return 0;
}

/* Taking or leaving a lock is one node, with branches of its own. `scope` is that of the landmarks
 * on one side. A synchronized method does both outside its bytecodes. */
static bool is_locking(struct landmarks *landmarks, struct instruction *at, uint32_t scope)
{
	struct scope_desc frame = scopes_read(&landmarks->scopes, scope);
	bool has_branched = false;

	for (unsigned gap = 0; at && gap <= LOCK_BRANCH_GAP; gap++) {
		has_branched |= at->kind >= FLOW_BRANCH;
		at = listing_previous(&landmarks->listing, at);
	}
	return has_branched &&
	       (frame.bci < 0 ? method_is_synchronized(landmarks->scopes.guard, frame.method)
			      : bytecode_of(&landmarks->scopes, scope) == MONITORENTER);
}

static unsigned count_agreeing(const struct scopes *scopes, uint32_t scope,
			       const struct nearest *nearest)
{
	unsigned count = 0;

	for (unsigned i = 0; i < nearest->count; i++)
		count += scopes_agree(scopes, scope, nearest->scopes[i]);
	return count;
}

/* Then that method runs whenever the instruction does. */
static bool is_one_method(const struct scopes *scopes, const struct nearest *nearest)
{
	return nearest->count && !nearest->is_partial &&
	       count_agreeing(scopes, nearest->scopes[0], nearest) == nearest->count;
}

static struct position shared_frames(const struct scopes *scopes, const struct nearest sides[2])
{
	uint32_t scope = sides[!sides[0].count].scopes[0];
	unsigned depth = scopes_depth(scopes, scope), deepest = 1;

	if (sides[0].is_partial || sides[1].is_partial || !(sides[0].count + sides[1].count))
		return (struct position){ .is_partial = true };
	for (const struct nearest *side = sides; side < sides + 2; side++) {
		for (unsigned i = 0; i < side->count; i++) {
			depth = MIN(depth, scopes_shared_depth(scopes, scope, side->scopes[i]));
			deepest = MAX(deepest, scopes_depth(scopes, side->scopes[i]));
		}
	}
	return (struct position){ scopes_cut(scopes, scope, depth), .is_partial = depth < deepest };
}

/* A method has no code between its entry and a call at its first bytecode, so the instruction is in
 * the method called. True if that holds all the way from one landmark to the other. */
static bool is_entering(const struct scopes *scopes, uint32_t before, uint32_t after)
{
	unsigned depth = scopes_depth(scopes, before), deepest = scopes_depth(scopes, after);

	if (scopes_read(scopes, before).bci > 0 ||
	    scopes_shared_depth(scopes, before, after) < depth)
		return false;
	while (depth < deepest && scopes_read(scopes, scopes_cut(scopes, after, depth)).bci <= 0)
		depth++;
	return depth == deepest;
}

static struct position between_landmarks(struct landmarks *landmarks, struct instruction *at,
					 const struct nearest sides[2])
{
	const struct scopes *scopes = &landmarks->scopes;
	const bool is_uniform[2] = { is_one_method(scopes, &sides[0]),
				     is_one_method(scopes, &sides[1]) };
	struct position shared = shared_frames(scopes, sides);

	if (!shared.is_partial)
		return shared;
	if (is_uniform[0] && is_uniform[1] && sides[0].count == 1 &&
	    is_entering(scopes, sides[0].scopes[0], sides[1].scopes[0]))
		return known(sides[1].scopes[0]);
	if (at->kind == FLOW_CALL)
		return shared;
	/* On some path it lies between two landmarks of one method, as in an inlined loop. */
	for (unsigned side = 0; side < 2; side++)
		if (is_uniform[side] &&
		    count_agreeing(scopes, sides[side].scopes[0], &sides[!side]))
			return known(sides[side].scopes[0]);
	for (unsigned side = 2; side-- > 0;)
		if (is_uniform[side] && is_locking(landmarks, at, sides[side].scopes[0]))
			return known(sides[side].scopes[0]);
	/* It adjoins the own code of the method that holds all the others. */
	for (unsigned side = 0; side < 2; side++)
		if (is_uniform[side] && scopes_agree(scopes, sides[side].scopes[0], shared.scope))
			return known(sides[side].scopes[0]);
	return shared;
}

static bool is_believed(struct scopes *scopes, struct pc_desc desc)
{
	return desc.scope && (scope_desc_has_values(scopes->guard, scopes->nmethod, desc.scope) ||
			      scopes_is_credible(scopes, desc.scope));
}

/* Reads no further than the next PcDesc, which settles most instructions. Zero otherwise. */
static uint32_t nearby_scope(struct landmarks *landmarks, uintptr_t address)
{
	struct scopes *scopes = &landmarks->scopes;
	struct pc_desc next = pc_desc_from(scopes->guard, &scopes->descs, address + 1);
	struct pc_desc previous = pc_desc_at(scopes->guard, &scopes->descs, next.index - 1);

	if (!next.scope || !listing_read(&landmarks->listing, scopes->guard, &scopes->descs,
					 (struct address_range){ address, next.pc }))
		return 0;

	struct instruction *first = listing_find(&landmarks->listing, 0);

	if (!first || first->kind == FLOW_CALL)
		return 0;

	uint32_t own = own_landmark(landmarks, first).scope;

	if (own || next.pc - previous.pc > NEIGHBOUR_BYTES ||
	    !scopes_agree(scopes, previous.scope, next.scope))
		return own;
	return is_believed(scopes, previous) && is_believed(scopes, next) ? next.scope : 0;
}

/* The searches for landmarks have marked the code between them. */
static bool has_other_call(struct landmarks *landmarks, struct instruction *call)
{
	struct listing *listing = &landmarks->listing;
	struct instruction *at;

	for (at = call; (at = listing_previous(listing, at)) && at->marks;)
		if (at->kind == FLOW_CALL && landmarks_at(landmarks, at).kind != LANDMARK_SAFEPOINT)
			return true;
	for (at = call; (at = listing_next(listing, at)) && at->marks;)
		if (at->kind == FLOW_CALL && landmarks_at(landmarks, at).kind != LANDMARK_SAFEPOINT)
			return true;
	return false;
}

/* The compiler's word counts if that method can have made the call. Many routines have a name
 * unlike their intrinsic's, or stand for none, and then nothing speaks against it. */
static struct position position_of_call(struct landmarks *landmarks, struct instruction *call)
{
	const struct scopes *scopes = &landmarks->scopes;
	uint32_t scope = call_scope(landmarks, call);
	char name[ROUTINE_NAME_SIZE];

	routine_name(landmarks, call, name);
	if (scope && (!*name || routine_is_called_in(scopes, scope, name)))
		return known(scope);

	const struct nearest sides[2] = { landmarks_before(landmarks, call),
					  landmarks_after(landmarks, call) };
	struct position position = scope ? known(scope) : between_landmarks(landmarks, call, sides);

	if (!*name || (!position.is_partial && routine_is_called_in(scopes, position.scope, name)))
		return position;

	struct routine_search search = routine_search(scopes, sides, name);

	/* On the only way between two landmarks, the one such bytecode is the one such instruction.
	 */
	if (search.count == 1 &&
	    (!search.is_partial ||
	     (sides[0].count == 1 && sides[1].count == 1 && !has_other_call(landmarks, call))))
		return (struct position){ search.found.scope, .calls = search.found };
	if (search.count || strstr(name, "arraycopy"))
		return (struct position){ shared_frames(scopes, sides).scope, .is_partial = true };
	return position;
}

static struct position position_of(struct landmarks *landmarks, struct instruction *at)
{
	if (at->kind == FLOW_CALL)
		return position_of_call(landmarks, at);

	uint32_t scope = own_landmark(landmarks, at).scope ?: fast_path_scope(landmarks, at) ?: intrinsic_scope(landmarks, at);

	return scope ? known(scope)
		     : between_landmarks(landmarks, at,
					 (struct nearest[]){ landmarks_before(landmarks, at),
							     landmarks_after(landmarks, at) });
}

struct position position_find(struct landmarks *workspace, struct guard *guard, uintptr_t nmethod,
			      uintptr_t address, bool is_in_call, enum scopes_order order)
{
	struct pc_descs descs = pc_descs_of(guard, nmethod);
	/* The VM writes a jump over the start of a method that it has given up. */
	struct address_range body = { MAX(blob_frame_complete(guard, nmethod), descs.code),
				      descs.code + descs.code_size };

	workspace->scopes = (struct scopes){ guard, nmethod, descs, order };

	uint32_t scope = is_in_call ? 0 : nearby_scope(workspace, address);
	struct instruction *at =
		!scope && listing_read(&workspace->listing, guard, &descs, body) &&
				address >= body.start
			? listing_find(&workspace->listing, (uint32_t)(address - body.start))
			: NULL;
	struct position position = at ? position_of(workspace, at) : known(scope);

	return (scope || at) && !workspace->listing.has_failed
		       ? position
		       : (struct position){ .is_partial = true };
}
