#include "consumer/inlining/routine.h"

#include "jvm/stubs.h"
#include "platform/arch/emulate.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/bytecodes.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum {
	MOST_INVOKES = 256,
	SHORTEST_NAME = 3,
};

struct search {
	const struct scopes *scopes;
	const char *name;
	struct routine_calls path;
	struct routine_search result;
	unsigned invokes;
};

static void to_lower_case(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}

void routine_name(const struct landmarks *landmarks, const struct instruction *call,
		  char name[ROUTINE_NAME_SIZE])
{
	struct guard *guard = landmarks->scopes.guard;
	uintptr_t target = 0, blob;

	*name = '\0';
	code_follows_call(guard, landmarks->listing.range.start + call->end, &target);
	if (target && (blob = blob_find(guard, target)) && blob_holds_routines(guard, blob))
		stubs_name(target, peek(guard, blob + hotspot.blob.name), name, ROUTINE_NAME_SIZE);
	to_lower_case(name);
}

/* As libmPow is for pow, and updateBytesCRC32 for updateBytes0. Arrays are also copied for clone,
 * copyOf and the joining of strings. */
static bool stands_for(struct guard *guard, const char *routine, uintptr_t method)
{
	char name[ROUTINE_NAME_SIZE] = "";
	struct method_print print;

	if (!method_print_of(guard, method, &print))
		return false;
	guard_copy(guard, name, print.name + hotspot.symbol.body,
		   MIN(peek_u16(guard, print.name + hotspot.symbol.length), sizeof(name) - 1));
	name[strcspn(name, "0")] = '\0';
	to_lower_case(name);
	if (strstr(routine, "arraycopy"))
		return strstr(name, "copy") || !strcmp(name, "clone") || !strcmp(name, "tostring");
	return strlen(name) >= SHORTEST_NAME && strstr(routine, name);
}

static bool is_its_call(struct guard *guard, const char *routine, struct invoke invoke)
{
	return invoke.callee && bytecodes_is_intrinsic(guard, invoke.callee) &&
	       stands_for(guard, routine, invoke.callee);
}

bool routine_is_called_in(const struct scopes *scopes, uint32_t scope, const char *name)
{
	uintptr_t method = scopes_read(scopes, scope).method;
	struct invoke invoke;

	for (int bci = 0; bytecodes_next_invoke(scopes->guard, method, &bci, &invoke);)
		if (is_its_call(scopes->guard, name, invoke))
			return true;
	return false;
}

static bool is_same_path(const struct scopes *scopes, const struct routine_calls *a,
			 const struct routine_calls *b)
{
	bool is_same = a->count == b->count && scopes_agree(scopes, a->scope, b->scope);

	for (unsigned i = 0; is_same && i < a->count; i++)
		is_same = a->frames[i].method == b->frames[i].method;
	return is_same;
}

/* Through the calls from `first` to `last`, and into the methods that they call. */
/* NOLINTNEXTLINE(misc-no-recursion): up to ROUTINE_MOST_CALLS deep. */
static void search_method(struct search *search, uintptr_t method, int first, int last)
{
	struct guard *guard = search->scopes->guard;
	struct routine_search *result = &search->result;
	struct routine_frame *frame = &search->path.frames[search->path.count++];
	struct invoke invoke;

	for (int bci = 0; result->count < 2 && search->invokes < MOST_INVOKES &&
			  bytecodes_next_invoke(guard, method, &bci, &invoke) &&
			  invoke.bci <= last;) {
		if (invoke.bci < first)
			continue;
		*frame = (struct routine_frame){ method, invoke.bci };
		search->invokes++;
		if (is_its_call(guard, search->name, invoke)) {
			result->count +=
				!result->count ||
				!is_same_path(search->scopes, &result->found, &search->path);
			result->found = search->path;
		} else if (invoke.callee && search->path.count < ROUTINE_MOST_CALLS) {
			search_method(search, invoke.callee, 0, INT_MAX);
		} else {
			result->is_partial = true;
		}
	}
	search->path.count--;
}

static void search_scope(struct search *search, uint32_t scope, int first, int last)
{
	search->path.scope = scope;
	search_method(search, scopes_read(search->scopes, scope).method, first, last);
}

/* Scope zero is the method's entry on one side, and its return on the other. */
static void search_between(struct search *search, uint32_t before, uint32_t after)
{
	const struct scopes *scopes = search->scopes;
	unsigned shared = scopes_shared_depth(scopes, before, after);
	unsigned from = scopes_depth(scopes, before), to = scopes_depth(scopes, after);

	/* A caller's own bytecode is the call that the landmark is inside of. */
	for (unsigned depth = MAX(from, to); depth >= shared && depth > 0; depth--) {
		uint32_t left = scopes_cut(scopes, before, depth),
			 entered = scopes_cut(scopes, after, depth);
		int first = scopes_read(scopes, left).bci + (depth < from);
		int last = after ? scopes_read(scopes, entered).bci - (depth < to) : INT_MAX;

		/* A synchronized method leaves its lock outside its bytecodes. */
		if (depth == shared && depth == to && last < 0)
			last = INT_MAX;
		if (depth > shared && depth <= from)
			search_scope(search, left, first, INT_MAX);
		if (depth > shared && depth <= to)
			search_scope(search, entered, 0, last);
		if (depth == shared)
			search_scope(search, left, first, last);
		/* The way leads round a loop. */
		search->result.is_partial |= depth == shared && first - 2 > last;
	}
}

struct routine_search routine_search(const struct scopes *scopes, const struct nearest sides[2],
				     const char *name)
{
	struct search search = { scopes, name,
				 .result.is_partial = sides[0].is_partial || sides[1].is_partial };

	for (unsigned i = 0; i < sides[0].count; i++)
		for (unsigned j = 0; j < sides[1].count; j++)
			search_between(&search, sides[0].scopes[i], sides[1].scopes[j]);
	search.result.is_partial |= search.invokes == MOST_INVOKES;
	return search.result;
}
