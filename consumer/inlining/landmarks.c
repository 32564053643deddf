#include "consumer/inlining/landmarks.h"

#include "platform/arch/emulate.h"
#include "platform/base/array.h"

enum {
	/* A slow path saves what is live, and then calls. */
	MAX_SLOW_PATH = 64
};

enum direction {
	BACKWARD = 1 << 0,
	FORWARD = 1 << 1,
};

static uintptr_t called_blob(const struct landmarks *landmarks, const struct instruction *call)
{
	struct guard *guard = landmarks->scopes.guard;
	uintptr_t target;

	if (call->kind != FLOW_CALL ||
	    !code_follows_direct_call(guard, landmarks->listing.range.start + call->end, &target))
		return 0;
	return blob_find(guard, target);
}

/* It never returns. */
static bool is_trap(const struct landmarks *landmarks, const struct instruction *call)
{
	uintptr_t blob = call->scope ? called_blob(landmarks, call) : 0;

	return blob && (blob_is_named(landmarks->scopes.guard, blob, "Uncommon") ||
			blob_is_named(landmarks->scopes.guard, blob, "Deoptimi"));
}

/* Padding may follow a call. */
static bool falls_through(struct landmarks *landmarks, struct instruction *at)
{
	const struct instruction *call =
		at->kind == FLOW_PADDING ? listing_previous(&landmarks->listing, at) : at;

	return at->kind < FLOW_JUMP && !(call && is_trap(landmarks, call));
}

static bool is_safepoint(const struct landmarks *landmarks, const struct instruction *instruction)
{
	struct guard *guard = landmarks->scopes.guard;

	if (!instruction->scope)
		return false;
	if (scope_desc_has_values(guard, landmarks->scopes.nmethod, instruction->scope))
		return true;

	uintptr_t blob = called_blob(landmarks, instruction);

	return blob && !blob_holds_routines(guard, blob);
}

/* The first call, branch, jump or return on the way from an instruction, or NULL. */
static struct instruction *end_of_run(struct listing *listing, struct instruction *at,
				      bool follows_jumps)
{
	for (unsigned steps = 0; at && steps < MAX_SLOW_PATH; steps++) {
		if (at->kind >= FLOW_CALL && !(follows_jumps && at->kind == FLOW_JUMP))
			return at;
		at = at->kind == FLOW_JUMP ? listing_target(listing, at)
					   : listing_next(listing, at);
	}
	return NULL;
}

/* The call into the VM that a branch leads straight to, or NULL. A call of a Java method will not
 * do: it may be the start of an inlined method that the branch guards. */
static struct instruction *slow_call(struct landmarks *landmarks, const struct instruction *branch)
{
	struct listing *listing = &landmarks->listing;
	struct instruction *call =
		branch->kind == FLOW_BRANCH
			? end_of_run(listing, listing_target(listing, branch), true)
			: NULL;

	if (!call || call->kind != FLOW_CALL || !is_safepoint(landmarks, call))
		return NULL;
	return is_trap(landmarks, call) || !scopes_is_invoke(&landmarks->scopes, call->scope)
		       ? call
		       : NULL;
}

struct instruction *landmarks_rejoin(struct landmarks *landmarks, const struct instruction *guard)
{
	struct listing *listing = &landmarks->listing;
	struct instruction *call = slow_call(landmarks, guard);
	const struct instruction *way_back =
		call && !is_trap(landmarks, call)
			? end_of_run(listing, listing_next(listing, call), false)
			: NULL;

	return way_back ? listing_target(listing, way_back) : NULL;
}

/* A block starts with nodes that take no bytes, so a PcDesc that ends where it starts may be
 * theirs. It then says nothing of the code before, which may be from another branch. */
struct landmark landmarks_at(struct landmarks *landmarks, struct instruction *at)
{
	const struct instruction *call = slow_call(landmarks, at);

	if (call)
		return (struct landmark){ LANDMARK_GUARD, call->scope };
	if (is_safepoint(landmarks, at))
		return (struct landmark){ LANDMARK_SAFEPOINT, at->scope };
	if (at->scope && at->kind < FLOW_BRANCH && !listing_ends_block(&landmarks->listing, at) &&
	    scopes_is_credible(&landmarks->scopes, at->scope))
		return (struct landmark){ LANDMARK_PC_DESC, at->scope };
	return (struct landmark){ LANDMARK_NONE, 0 };
}

/* What is said of the join or the loop that starts with an instruction, or zero. Other blocks have
 * no such node of their own. */
static uint32_t label_scope(struct landmarks *landmarks, struct instruction *at)
{
	struct instruction *before = listing_previous(&landmarks->listing, at);
	const struct instruction *last_source =
		before && before->scope && before->kind != FLOW_BRANCH
			? listing_sources(&landmarks->listing, at)
			: NULL;

	if (!last_source)
		return 0;

	bool starts_loop = last_source->start >= at->start;

	if (!starts_loop && !falls_through(landmarks, before))
		return 0;
	return !is_safepoint(landmarks, before) &&
			       scopes_is_credible(&landmarks->scopes, before->scope)
		       ? before->scope
		       : 0;
}

struct search {
	struct landmarks *landmarks;
	enum direction direction;
	size_t pending_count;
	struct nearest found;
};

static void note(struct search *search, uint32_t scope)
{
	struct nearest *found = &search->found;

	for (unsigned i = 0; i < found->count; i++)
		if (found->scopes[i] == scope)
			return;
	if (found->count < LANDMARKS_MOST)
		found->scopes[found->count++] = scope;
	else
		found->is_partial = true;
}

static void reach(struct search *search, struct instruction *at)
{
	struct landmarks *landmarks = search->landmarks;

	if (!at || at->marks & search->direction)
		return;
	at->marks |= search->direction;
	if (array_reserve(landmarks->pending, landmarks->pending_capacity,
			  search->pending_count + 1))
		landmarks->pending[search->pending_count++] = at;
	else
		search->found.is_partial = true;
}

/* False if it is no landmark. */
static bool stop_at(struct search *search, struct instruction *at)
{
	struct landmark landmark = landmarks_at(search->landmarks, at);

	if (landmark.kind)
		note(search, landmark.scope);
	return landmark.kind;
}

static bool stop_at_label(struct search *search, struct instruction *at)
{
	uint32_t scope = label_scope(search->landmarks, at);

	if (scope)
		note(search, scope);
	return scope;
}

static void step_back(struct search *search, struct instruction *at)
{
	struct listing *listing = &search->landmarks->listing;
	struct instruction *before = listing_previous(listing, at);

	if (stop_at_label(search, at))
		return;
	if (!before)
		note(search, 0);
	else if (falls_through(search->landmarks, before))
		reach(search, before);
	for (struct instruction *source = listing_sources(listing, at); source;
	     source = source->next_source)
		reach(search, source);
}

static void step_on(struct search *search, struct instruction *at)
{
	struct listing *listing = &search->landmarks->listing;

	if (stop_at(search, at))
		return;
	if (at->kind == FLOW_RETURN)
		note(search, 0);
	if (at->kind < FLOW_JUMP)
		reach(search, listing_next(listing, at));
	reach(search, listing_target(listing, at));
}

struct nearest landmarks_before(struct landmarks *landmarks, struct instruction *at)
{
	struct search search = { landmarks, .direction = BACKWARD };

	for (step_back(&search, at); search.pending_count > 0 && !search.found.is_partial;) {
		at = landmarks->pending[--search.pending_count];
		if (!stop_at(&search, at))
			step_back(&search, at);
	}
	return search.found;
}

struct nearest landmarks_after(struct landmarks *landmarks, struct instruction *at)
{
	struct search search = { landmarks, .direction = FORWARD };

	for (step_on(&search, at); search.pending_count > 0 && !search.found.is_partial;) {
		at = landmarks->pending[--search.pending_count];
		if (!stop_at_label(&search, at))
			step_on(&search, at);
	}
	return search.found;
}
