#include "consumer/stack.h"

#include "asgct/method_ids.h"
#include "platform/base/array.h"
#include "platform/base/hash.h"

#include <sys/param.h>

static const char *const mark_names[MARK_COUNT] = {
	[MARK_NONE] = "[unknown]",
	[MARK_NOT_STARTED] = "[not started]",
	[MARK_SIGNALS_BLOCKED] = "[signals blocked]",
	[MARK_TICK_LOCKED] = "[locked to the tick]",
	[MARK_QUEUED] = "[queued for a pool]",
	[MARK_TRUNCATED] = "[truncated]",
	[MARK_UNKNOWN_CODE] = "[broken: unknown code]",
	[MARK_NO_UNWIND_RULE] = "[broken: no unwind rule]",
	[MARK_BAD_STACK] = "[broken: bad stack]",
	[MARK_BAD_METHOD] = "[broken: bad method]",
	[MARK_BAD_SCOPE] = "[broken: bad call site]",
	[MARK_STUB] = "[broken: in a stub]",
	[MARK_INTERPRETER] = "[broken: between interpreted frames]",
	[MARK_DEOPTIMIZING] = "[broken: deoptimizing]",
	[MARK_CONTINUATION] = "[broken: frames being frozen]",
	[MARK_GC] = "[broken: frames being moved]",
	[MARK_VM_STARTING] = "[broken: JVM starting]",
	[MARK_NOT_WALKABLE] = "[broken: not walkable]",
	[MARK_NO_JAVA_FRAME] = "[broken: no Java frame found]",
	[MARK_COLLECTING] = "[broken: collector running]",
	[MARK_THREAD_STATE] = "[broken: thread starting or ending]",
	[MARK_SAFEPOINT] = "[broken: at a safepoint]",
	[MARK_FROZEN] = "[broken: frames frozen]",
	[MARK_ASLEEP] = "[broken: asleep]",
};

enum {
	MOST_PREFETCHED = 96
};

struct reader {
	const uint64_t *at, *end;
	struct stack_reader *kept;
	struct naming *naming;
	struct stack *stack;
	unsigned room; /* frames */
	bool closed;   /* what follows is only learnt from */
	bool has_java, failed, is_tick_locked;
	struct named_frame last;
	size_t copy_count;
};

static void append(struct reader *reader, struct named_frame named)
{
	struct stack *stack = reader->stack;

	reader->last = named;
	if (reader->closed || named.depth == 0)
		return;
	/* The first frame stays whatever its size: a sample must say where it was. */
	if (named.depth > reader->room && stack->count > 0) {
		named = naming_marker(reader->naming, mark_names[MARK_TRUNCATED]);
		reader->closed = true;
	}
	reader->room -= named.depth < reader->room ? named.depth : reader->room;
	if (named.id &&
	    array_reserve(reader->kept->frames, reader->kept->frame_capacity, stack->count + 1))
		reader->kept->frames[stack->count++] = named.id;
	else
		reader->failed = true;
}

/* Go's scheduler leaves a goroutine by these, and does not return to it. */
static bool is_at_root_of_go(const struct reader *reader)
{
	static const char *const roots[] = { "runtime.mcall", "runtime.morestack", "runtime.mstart",
					     "runtime.rt0_go" };
	const char *name = reader->last.id ? naming_name_of(reader->naming, reader->last.id) : "";

	for (size_t i = 0; i < ARRAY_COUNT(roots); i++)
		if (strncmp(name, roots[i], strlen(roots[i])) == 0 &&
		    strchr(".", name[strlen(roots[i])]))
			return true;
	return false;
}

static void append_mark(struct reader *reader, uint64_t mark)
{
	if (mark == MARK_STACK_SWITCH || mark == MARK_NO_UNWIND_RULE || mark == MARK_BAD_STACK)
		reader->closed |= is_at_root_of_go(reader);
	if (reader->closed || mark == MARK_STACK_SWITCH || mark == MARK_HIDDEN)
		return;
	reader->stack->broken |= mark > MARK_TRUNCATED;
	append(reader, naming_marker(reader->naming, mark_names[mark < MARK_COUNT ? mark : 0]));
}

static void append_java(struct reader *reader, struct named_frame named)
{
	reader->has_java |= named.depth > 0;
	append(reader, named);
}

static void append_site(struct reader *reader, struct site *site)
{
	if (!site) {
		append_mark(reader, MARK_NONE);
		return;
	}
	if (!site->is_named) {
		site->frame = naming_java(
			reader->naming,
			(struct chain){ site->scopes, site->scope_count, site->is_partial }, false);
		site->is_named = !named_frame_has_failed(site->frame);
	}
	append_java(reader, site->frame);
}

static void read_new_method(struct reader *reader, uint64_t word)
{
	struct method *method =
		methods_learn(reader->kept->methods, (const struct method_copy *)reader->at);

	reader->at += trace_payload_of(word);
	if (array_reserve(reader->kept->copies, reader->kept->copy_capacity,
			  reader->copy_count + 1))
		reader->kept->copies[reader->copy_count++] = method;
	else
		reader->failed = true;
}

static struct scope scope_of(const struct reader *reader, struct trace_method item)
{
	if (!item.copied)
		return (struct scope){ methods_get(reader->kept->methods, item.id), item.bci };
	return (struct scope){ item.id < reader->copy_count ? reader->kept->copies[item.id] : NULL,
			       item.bci };
}

static void read_method(struct reader *reader, struct trace_method item)
{
	struct scope scope = scope_of(reader, item);

	if (!scope.method) {
		append_mark(reader, MARK_NONE);
		return;
	}
	item.id = scope.method->entry.id;
	item.copied = false;

	uint64_t word = trace_word(TRACE_METHOD, trace_method_payload(item));
	struct named_frame named;

	if (!naming_recall(reader->naming, word, &named))
		named = naming_remember(reader->naming, word,
					naming_java(reader->naming,
						    (struct chain){ &scope, 1, false },
						    item.interpreted));
	append_java(reader, named);
}

static void read_method_id(struct reader *reader, uint16_t bci)
{
	const struct method_copy *copy = method_ids_find(*reader->at++);
	const struct method *method = copy ? methods_learn(reader->kept->methods, copy) : NULL;

	if (method)
		read_method(reader, (struct trace_method){ .id = method->entry.id, .bci = bci });
	else
		append_mark(reader, MARK_NONE);
}

static struct site *learn_site(struct stack_reader *kept, const struct trace_site *found,
			       size_t count)
{
	if (found->kind != SITE_SAFEPOINT && !found->is_decoded)
		return inlined_learn_site(&kept->finder, kept->methods, found,
					  kept->scopes[0].method);
	return methods_learn_site(kept->methods, found,
				  (struct chain){ kept->scopes, count, found->is_partial });
}

static void read_new_site(struct reader *reader, size_t count)
{
	const struct trace_site *found = (const struct trace_site *)reader->at;
	bool whole = array_reserve(reader->kept->scopes, reader->kept->scope_capacity, count);
	size_t read = 0;

	reader->at += TRACE_SITE_WORDS;
	while (read < count && reader->at < reader->end) {
		uint64_t word = *reader->at++;

		if (trace_tag_of(word) == TRACE_NEW_METHOD) {
			read_new_method(reader, word);
			continue;
		}
		if (whole)
			reader->kept->scopes[read] = scope_of(reader, trace_method_of(word));
		whole = whole && reader->kept->scopes[read].method;
		read++;
	}
	append_site(reader, whole && read == count ? learn_site(reader->kept, found, count) : NULL);
}

static void read_native(struct reader *reader, uint64_t word)
{
	bool is_note = trace_tag_of(word) == TRACE_NATIVE_NOTE, is_frame;
	struct native_frame frame;
	struct named_frame named;

	if (!is_note && naming_recall(reader->naming, word, &named)) {
		append(reader, named);
		return;
	}
	reader->at--;
	reader->at += native_read(reader->at, reader->end - reader->at, &frame, &is_frame);
	if (!is_frame)
		return;
	named = naming_native(reader->naming, &frame);
	append(reader, is_note ? named : naming_remember(reader->naming, word, named));
}

static void read_kernel(struct reader *reader, uint64_t word)
{
	uint64_t address = word | UINT64_C(15) << TRACE_TAG_SHIFT;
	struct named_frame named;

	if (!naming_recall(reader->naming, word, &named))
		named = naming_remember(reader->naming, word,
					naming_kernel(reader->naming, address));
	append(reader, named);
}

static void read_stub(struct reader *reader, uint64_t word)
{
	uintptr_t blob_name = *reader->at++;
	/* Blobs are freed, so the same pc may come to have another name. */
	uint64_t key = trace_word(TRACE_STUB, hash_word(hash_word(0, word), blob_name));
	struct named_frame named;

	if (reader->stack->count == 0 && reader->stack->hides_leaf_stubs)
		return;
	if (!naming_recall(reader->naming, key, &named))
		named = naming_remember(
			reader->naming, key,
			naming_stub(reader->naming, trace_payload_of(word), blob_name));
	append(reader, named);
}

static void read_generated(struct reader *reader, size_t words)
{
	const struct generated_note *note = (const void *)reader->at;
	struct perf_map *map = &reader->kept->perf_map;
	const struct perf_map_entry *entry = reader->closed ? NULL : perf_map_find(map, note->pc);
	struct named_frame named;

	reader->at += words;
	if (entry && !note->is_in_file) {
		uint64_t key = trace_word(TRACE_GENERATED, entry->id);

		if (!naming_recall(reader->naming, key, &named))
			named = naming_remember(reader->naming, key,
						naming_generated(reader->naming, map->path,
								 entry->start, entry->name));
		append(reader, named);
	}
	/* Nothing tells one such function from the next, so together they are one frame. */
	if (!entry && !note->is_in_file && note->evidence != GENERATED_NO_STEP) {
		named = naming_marker(reader->naming, "[generated code]");
		if (named.id != reader->last.id)
			append(reader, named);
	}
	if (reader->closed || evidence_confirms(&reader->kept->evidence, map, entry, note))
		return;
	/* If the handler took no step, its own mark follows. */
	if (entry || note->evidence != GENERATED_NO_STEP) {
		append_mark(reader, MARK_NO_UNWIND_RULE);
		reader->closed = true;
	}
}

static void read_item(struct reader *reader)
{
	uint64_t word = *reader->at++, payload = trace_payload_of(word);

	switch (trace_tag_of(word)) {
	case TRACE_SITE:
		append_site(reader, methods_get_site(reader->kept->methods, payload));
		break;
	case TRACE_NATIVE:
	case TRACE_NATIVE_NOTE:
		read_native(reader, word);
		break;
	case TRACE_METHOD:
		read_method(reader, trace_method_of(word));
		break;
	case TRACE_METHOD_ID:
		read_method_id(reader, (uint16_t)payload);
		break;
	case TRACE_REPEAT:
		while (payload-- > 0 && !reader->closed)
			append(reader, reader->last);
		break;
	case TRACE_NEW_SITE:
		read_new_site(reader, payload);
		break;
	case TRACE_NEW_METHOD:
		read_new_method(reader, word);
		break;
	case TRACE_KERNEL:
		read_kernel(reader, word);
		break;
	case TRACE_STUB:
		read_stub(reader, word);
		break;
	case TRACE_GENERATED:
		read_generated(reader, payload);
		break;
	case TRACE_THREAD_NAME:
		reader->stack->name = trace_name_of(word);
		reader->stack->name_bytes = (const char *)reader->at;
		reader->at += trace_words_for(reader->stack->name.size);
		break;
	case TRACE_CARRIER:
		reader->stack->has_carrier = true;
		/* A virtual thread that is just starting or ending has no frames but hidden ones.
		 */
		reader->closed |= reader->has_java && !reader->naming->show_hidden;
		break;
	case TRACE_MARK:
		if (payload == MARK_TICK_LOCKED)
			reader->is_tick_locked = true;
		else
			append_mark(reader, payload);
		break;
	default:
		append_mark(reader, MARK_NONE);
		reader->at = reader->end;
		break;
	}
}

/* The consumer's caches are as cold as the handler's, so the misses of a trace go side by side. A
 * word that is no frame's only wastes a fetch. */
static void prefetch(const struct stack_reader *kept, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (trace_tag_of(words[i]) == TRACE_SITE)
			__builtin_prefetch(
				methods_get_site(kept->methods, trace_payload_of(words[i])));
		else
			map_prefetch(&kept->naming->known, words[i]);
	}
}

bool stack_read(struct stack_reader *kept, const uint64_t *words, size_t count, unsigned depth,
		struct stack *stack)
{
	struct reader reader = { .at = words,
				 .end = words + count,
				 .kept = kept,
				 .naming = kept->naming,
				 .stack = stack,
				 .room = depth };

	prefetch(kept, words, MIN(count, MOST_PREFETCHED));
	while (reader.at < reader.end)
		read_item(&reader);
	if (stack->count == 0)
		append_mark(&reader, MARK_NONE);
	if (reader.is_tick_locked) {
		reader.closed = false;
		reader.room = 1;
		append_mark(&reader, MARK_TICK_LOCKED);
	}
	stack->frames = kept->frames;
	return !reader.failed;
}

void stack_add_leaf(struct stack_reader *kept, struct stack *stack, uint32_t leaf)
{
	if (!leaf || !array_reserve(kept->frames, kept->frame_capacity, stack->count + 1))
		return;
	memmove(kept->frames + 1, kept->frames, stack->count++ * sizeof(leaf));
	kept->frames[0] = leaf;
	stack->frames = kept->frames;
}
