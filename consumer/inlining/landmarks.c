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
	    !code_follows_direct_call(guard, landmarks->scopes.descs.code + call->end, &target))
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
static bool falls_through(const struct landmarks *landmarks, const struct instruction *at)
{
	return at->kind < FLOW_JUMP && !is_trap(landmarks, at - (at->kind == FLOW_PADDING));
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

/* The first call, branch, jump or return on the way from an instruction, or zero. */
static uint32_t end_of_run(const struct landmarks *landmarks, uint32_t index, bool follows_jumps)
{
	const struct instruction *all = landmarks->listing.instructions;

	for (unsigned steps = 0; index && index < landmarks->listing.count && steps < MAX_SLOW_PATH;
	     steps++) {
		if (all[index].kind >= FLOW_CALL &&
		    !(follows_jumps && all[index].kind == FLOW_JUMP))
			return index;
		index = all[index].kind == FLOW_JUMP ? all[index].target : index + 1;
	}
	return 0;
}

/* The call into the VM that a branch leads straight to, or zero. A call of a Java method will not
 * do: it may be the start of an inlined method that the branch guards. */
static uint32_t slow_call(const struct landmarks *landmarks, const struct instruction *branch)
{
	uint32_t index =
		branch->kind == FLOW_BRANCH ? end_of_run(landmarks, branch->target, true) : 0;
	const struct instruction *call = &landmarks->listing.instructions[index];

	if (call->kind != FLOW_CALL || !is_safepoint(landmarks, call))
		return 0;
	return is_trap(landmarks, call) || !scopes_is_invoke(&landmarks->scopes, call->scope)
		       ? index
		       : 0;
}

uint32_t landmarks_rejoin(const struct landmarks *landmarks, uint32_t guard)
{
	const struct instruction *all = landmarks->listing.instructions;
	uint32_t call = slow_call(landmarks, &all[guard]);

	return call && !is_trap(landmarks, &all[call])
		       ? all[end_of_run(landmarks, call + 1, false)].target
		       : 0;
}

static bool is_label(const struct landmarks *landmarks, uint32_t index)
{
	return index < landmarks->listing.count &&
	       landmarks->listing.instructions[index].first_source;
}

/* A block starts with nodes that take no bytes, so a PcDesc that ends where it starts may be
 * theirs. It then says nothing of the code before, which may be from another branch. */
struct landmark landmarks_at(struct landmarks *landmarks, uint32_t index)
{
	const struct instruction *at = &landmarks->listing.instructions[index];
	uint32_t call = slow_call(landmarks, at);

	if (call)
		return (struct landmark){ LANDMARK_GUARD,
					  landmarks->listing.instructions[call].scope };
	if (is_safepoint(landmarks, at))
		return (struct landmark){ LANDMARK_SAFEPOINT, at->scope };
	if (at->scope && at->kind < FLOW_BRANCH && !is_label(landmarks, index + 1) &&
	    scopes_is_credible(&landmarks->scopes, at->scope))
		return (struct landmark){ LANDMARK_PC_DESC, at->scope };
	return (struct landmark){ LANDMARK_NONE, 0 };
}

static bool starts_loop(const struct instruction *all, uint32_t index)
{
	/* The last in the code is the first in the list. */
	return all[index].first_source >= index;
}

/* What is said of the join or the loop that starts with an instruction, or zero. Other blocks have
 * no such node of their own. */
static uint32_t label_scope(struct landmarks *landmarks, uint32_t index)
{
	const struct instruction *all = landmarks->listing.instructions, *before = &all[index - 1];

	if (!before->scope || !is_label(landmarks, index) || before->kind == FLOW_BRANCH)
		return 0;
	if (!starts_loop(all, index) && !falls_through(landmarks, before))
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

static void reach(struct search *search, uint32_t index)
{
	struct landmarks *landmarks = search->landmarks;

	if (index >= landmarks->listing.count ||
	    landmarks->listing.instructions[index].marks & search->direction)
		return;
	landmarks->listing.instructions[index].marks |= search->direction;
	if (array_reserve(landmarks->pending, landmarks->pending_capacity,
			  search->pending_count + 1))
		landmarks->pending[search->pending_count++] = index;
	else
		search->found.is_partial = true;
}

/* False if it is no landmark. */
static bool stop_at(struct search *search, uint32_t index)
{
	struct landmark landmark = landmarks_at(search->landmarks, index);

	if (landmark.kind)
		note(search, landmark.scope);
	return landmark.kind;
}

static bool stop_at_label(struct search *search, uint32_t index)
{
	uint32_t scope = label_scope(search->landmarks, index);

	if (scope)
		note(search, scope);
	return scope;
}

static void step_back(struct search *search, uint32_t index)
{
	const struct instruction *all = search->landmarks->listing.instructions;

	if (stop_at_label(search, index))
		return;
	if (index == 1)
		note(search, 0);
	else if (falls_through(search->landmarks, &all[index - 1]))
		reach(search, index - 1);
	for (uint32_t source = all[index].first_source; source; source = all[source].next_source)
		reach(search, source);
}

static void step_on(struct search *search, uint32_t index)
{
	const struct instruction *at = &search->landmarks->listing.instructions[index];

	if (stop_at(search, index))
		return;
	if (at->kind == FLOW_RETURN)
		note(search, 0);
	if (at->kind < FLOW_JUMP)
		reach(search, index + 1);
	if (at->target)
		reach(search, at->target);
}

struct nearest landmarks_before(struct landmarks *landmarks, uint32_t index)
{
	struct search search = { landmarks, .direction = BACKWARD };

	for (step_back(&search, index); search.pending_count > 0 && !search.found.is_partial;) {
		index = landmarks->pending[--search.pending_count];
		if (!stop_at(&search, index))
			step_back(&search, index);
	}
	return search.found;
}

struct nearest landmarks_after(struct landmarks *landmarks, uint32_t index)
{
	struct search search = { landmarks, .direction = FORWARD };

	for (step_on(&search, index); search.pending_count > 0 && !search.found.is_partial;) {
		index = landmarks->pending[--search.pending_count];
		if (!stop_at_label(&search, index))
			step_on(&search, index);
	}
	return search.found;
}
