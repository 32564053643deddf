#include "consumer/inlining/inlined.h"

#include "platform/base/array.h"
#include "walker/map_cache.h"

enum {
	MAX_COPY_WORDS = 1 << 13
};

struct finding {
	struct inlined_finder *finder;
	struct methods *methods;
	const struct trace_site *found;
	const struct method *compiled;
	struct guard guard;
};

/* The VM forgets a compiled method's owner, or frees it, before it frees a class that it uses. It
 * frees the PcDescs just before the code. */
static bool is_alive(struct finding *finding)
{
	const struct scopes *scopes = &finding->finder->workspace.scopes;

	finding->guard = guard_for_other_thread(&finding->finder->copies);
	return scopes_read(scopes, 0).method == finding->compiled->entry.print.method &&
	       pc_descs_of(&finding->guard, scopes->nmethod).first == scopes->descs.first &&
	       map_cache_site_is_live(finding->found);
}

static struct method *learn_method(struct finding *finding, uintptr_t method)
{
	struct inlined_finder *finder = finding->finder;
	uint32_t id = method_table_find(&finding->guard, method);
	struct method_print print;

	if (id)
		return methods_get(finding->methods, id);
	if (!array_reserve(finder->copy_words, finder->copy_capacity, MAX_COPY_WORDS))
		return NULL;

	struct trace copy = { finder->copy_words, .end = finder->copy_words + MAX_COPY_WORDS };

	if (!method_print_of(&finding->guard, method, &print) ||
	    !method_copy_out(&finding->guard, &print, &copy) || !is_alive(finding))
		return NULL;
	return methods_learn(finding->methods,
			     (const struct method_copy *)(finder->copy_words + 1));
}

static bool add_scope(struct finding *finding, size_t index, uintptr_t address, int bci)
{
	struct inlined_finder *finder = finding->finder;
	struct method *method = address ? learn_method(finding, address) : NULL;

	if (!method || !array_reserve(finder->scopes, finder->scope_capacity, index + 1))
		return false;
	finder->scopes[index] = (struct scope){ method, bci > 0 ? bci : 0 };
	return true;
}

/* Returns how many, or zero on any doubt. */
static size_t learn_scopes(struct finding *finding, struct position position)
{
	const struct scopes *scopes = &finding->finder->workspace.scopes;
	struct scope_desc frame = scopes_read(scopes, position.scope);
	size_t count = 0;

	for (unsigned i = position.calls.count; i-- > 0;) {
		struct routine_frame call = position.calls.frames[i];

		if (i == 0)
			frame.bci = call.bci;
		else if (!add_scope(finding, count++, call.method, call.bci))
			return 0;
	}
	for (;; frame = scopes_read(scopes, frame.parent)) {
		if (!add_scope(finding, count++, frame.method, frame.bci))
			return 0;
		if (!frame.parent)
			break;
	}
	return frame.method == finding->compiled->entry.print.method && is_alive(finding) ? count
											  : 0;
}

struct site *inlined_learn_site(struct inlined_finder *finder, struct methods *methods,
				const struct trace_site *found, struct method *compiled)
{
	struct finding finding = { finder, methods, found, compiled,
				   guard_for_other_thread(&finder->copies) };
	struct position position = { 0 };
	struct map_answer cached;
	size_t count = 0;

	if (map_cache_find(found->pc, found->kind, &cached) && map_cache_site_is_live(found))
		return methods_get_site(methods, cached.id);
	if (map_cache_site_is_live(found)) {
		struct known_order *known =
			&finder->orders[found->compile_id % INLINED_KNOWN_ORDERS];

		position = position_find(
			&finder->workspace, &finding.guard, found->nmethod,
			found->pc - (found->kind == SITE_RETURN), found->kind != SITE_INTERRUPTED,
			known->compile_id == found->compile_id ? known->order : SCOPES_UNCHECKED);
		listing_trim(&finder->workspace.listing);
		count = learn_scopes(&finding, position);
		if (count > 0 && finder->workspace.scopes.order != SCOPES_UNCHECKED)
			*known = (struct known_order){ found->compile_id,
						       finder->workspace.scopes.order };
	}
	if (count == 0)
		return methods_learn_site(
			methods, found, (struct chain){ &(struct scope){ compiled, 0 }, 1, true });
	return methods_learn_site(methods, found,
				  (struct chain){ finder->scopes, count, position.is_partial });
}
