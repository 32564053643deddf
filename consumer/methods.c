#include "consumer/methods.h"

#include "consumer/kotlin_lines.h"
#include "platform/base/array.h"
#include "platform/base/ids.h"
#include "platform/base/java_names.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/map_cache.h"
#include "walker/openj9/lines.h"

#include <stdlib.h>
#include <string.h>

/* Past either, everything is dropped and learnt again, so memory has a cap. */
enum {
	MAX_SITES = 1 << 17,
	MAX_METHODS = 1 << 16,
	LONG_LINE_ENTRY = 255
};

#define SWEEP_PERIOD (30 * SECOND)

struct method *methods_get(struct methods *methods, uint32_t id)
{
	struct method *method = ids_get(&methods->by_id, id);

	if (method)
		method->recently_used = true;
	return method;
}

static void release_method(void *object)
{
	struct method *method = object;

	if (--method->references > 0)
		return;
	ids_remove(&method->owner->by_id, method->entry.id);
	method->owner->ids_freed = true;
	free(method->inline_calls);
	free(method);
}

static void retire_method(struct method *method)
{
	if (method->in_table)
		method_table_remove(&method->entry);
	method->in_table = false;
	rcu_retire(method, release_method);
}

/* Three strings, one after another. */
static void print_names(struct writer *out, const struct method_copy *copy)
{
	struct byte_slice class = { copy->bytes, copy->class_size };
	struct byte_slice name = { class.at + class.size, copy->name_size };
	struct byte_slice signature = { name.at + name.size, copy->signature_size };
	struct byte_slice file = { signature.at + signature.size, copy->file_size };

	names_print_class(out, class);
	writer_byte(out, '.');
	names_print_text(out, name);
	writer_byte(out, '\0');
	names_print_text(out, signature);
	writer_byte(out, '\0');
	names_print_source(out, class, file);
	writer_byte(out, '\0');
	writer_put(out, file.at + file.size, copy->lines_size);
}

static struct method *create_method(const struct method_copy *copy)
{
	struct writer out = { 0 };

	print_names(&out, copy);

	struct method *method = out.err ? NULL : malloc(sizeof(*method) + out.size);

	if (method) {
		*method = (struct method){ .entry.print = copy->print,
					   .references = 1,
					   .recently_used = true,
					   .native = copy->native,
					   .hidden = copy->hidden,
					   .has_openj9_lines = copy->has_openj9_lines,
					   .name = method->bytes,
					   .lines_size = copy->lines_size };
		memcpy(method->bytes, out.bytes, out.size);
		method->signature = strchr(method->name, '\0') + 1;
		method->file = strchr(method->signature, '\0') + 1;
		method->lines = (const uint8_t *)strchr(method->file, '\0') + 1;
	}
	writer_close(&out);
	return method;
}

static int read_delta(struct peek_stream *stream)
{
	uint32_t zigzag = peek_varint(stream);

	return (int)(zigzag >> 1 ^ -(zigzag & 1));
}

/* Of HotSpot's line table. */
struct line_entry {
	uintptr_t next;
	unsigned bci, line;
};

static bool next_line_entry(const struct method *method, struct line_entry *entry)
{
	uintptr_t start = (uintptr_t)method->lines, end = start + method->lines_size;
	struct guard ours = { .stack_low = start & ~(uintptr_t)7, .stack_high = end };
	struct peek_stream stream = { &ours, entry->next, hotspot.blob.varint_bias };

	if (stream.at >= end)
		return false;

	unsigned first = peek_u8(&ours, stream.at++);

	entry->bci += first == LONG_LINE_ENTRY ? (unsigned)read_delta(&stream) : first >> 3;
	entry->line += first == LONG_LINE_ENTRY ? (unsigned)read_delta(&stream) : first & 7;
	entry->next = stream.at;
	return true;
}

static void find_inline_calls(struct method *method)
{
	char *calls = kotlin_lines_read(&method->entry.print);
	struct line_entry entry = { .next = (uintptr_t)method->lines };
	size_t capacity = 0;

	while (calls && next_line_entry(method, &entry)) {
		struct inline_call call = { (int)entry.line,
					    kotlin_lines_call_of(calls, (int)entry.line) };

		if (call.line != call.inlined_line &&
		    array_reserve(method->inline_calls, capacity, method->inline_call_count + 1))
			method->inline_calls[method->inline_call_count++] = call;
	}
	free(calls);
}

static bool same_print(const struct method_print *a, const struct method_print *b)
{
	return memcmp(a, b, offsetof(struct method_print, signature_index)) == 0 &&
	       a->signature_index == b->signature_index;
}

struct method *methods_learn(struct methods *methods, const struct method_copy *copy)
{
	struct method *known = (struct method *)method_table_get(copy->print.method);

	if (known && same_print(&known->entry.print, &copy->print))
		return methods_get(methods, known->entry.id);
	if (known)
		retire_method(known);

	struct method *method = create_method(copy);

	if (!method || !(method->entry.id = ids_add(&methods->by_id, method))) {
		free(method);
		return NULL;
	}
	method->owner = methods;
	if (!copy->has_openj9_lines && text_has_ending(method->file, ".kt"))
		find_inline_calls(method);
	method->in_table = method_table_add(&method->entry);
	if (!method->in_table)
		retire_method(method);
	return method;
}

void methods_forget_names(struct methods *methods)
{
	for (uint32_t id = 1; id <= methods->by_id.highest; id++) {
		struct method *method = ids_get(&methods->by_id, id);

		if (method)
			method->function = 0;
	}
	for (uint32_t id = 1; id <= methods->sites.highest; id++) {
		struct site *site = methods_get_site(methods, id);

		if (site)
			site->is_named = false;
	}
}

static void release_site(void *object)
{
	struct site *site = object;

	for (uint32_t i = 0; i < site->scope_count; i++)
		release_method(site->scopes[i].method);
	ids_remove(&site->owner->sites, site->id);
	free(site);
}

static void retire_site(uint32_t id, void *methods)
{
	rcu_retire(ids_get(&((struct methods *)methods)->sites, id), release_site);
}

static bool has_scopes(const struct site *site, const struct scope *scopes, size_t count)
{
	size_t i = 0;

	while (site->scope_count == count && i < count &&
	       site->scopes[i].method == scopes[i].method && site->scopes[i].bci == scopes[i].bci)
		i++;
	return i == count;
}

struct site *methods_learn_site(struct methods *methods, const struct trace_site *found,
				struct chain chain)
{
	struct map_answer cached;
	struct site *known = (found->is_decoded ? map_cache_find_stamped(found->pc, found->kind,
									 found->compile_id, &cached)
						: map_cache_find(found->pc, found->kind, &cached))
				     ? ids_get(&methods->sites, cached.id)
				     : NULL;

	/* Otherwise the record is about earlier code at the same address. */
	if (known && known->is_partial == chain.is_partial &&
	    has_scopes(known, chain.scopes, chain.count))
		return known;

	struct site *site = malloc(sizeof(*site) + chain.count * sizeof(*chain.scopes));

	if (!site || !(site->id = ids_add(&methods->sites, site))) {
		free(site);
		return NULL;
	}
	site->owner = methods;
	site->scope_count = (uint32_t)chain.count;
	site->is_partial = chain.is_partial;
	site->is_named = false;
	for (size_t i = 0; i < chain.count; i++) {
		site->scopes[i] = chain.scopes[i];
		chain.scopes[i].method->references++;
	}
	if (known || !map_cache_add(found, site->id))
		retire_site(site->id, methods);
	return site;
}

/* As the VM chooses: the entry that starts exactly there, or else the last of the nearest. */
static unsigned hotspot_line_of(const struct method *method, unsigned bci)
{
	struct line_entry entry = { .next = (uintptr_t)method->lines }, best = { 0 };

	while (next_line_entry(method, &entry)) {
		if (entry.bci == bci)
			return entry.line;
		if (entry.bci < bci && entry.bci >= best.bci)
			best = entry;
	}
	return best.line;
}

int methods_line_of(const struct method *method, int bci)
{
	if (bci == TRACE_NO_BCI)
		return 0;
	if (method->has_openj9_lines)
		return openj9_line_of(method->lines, method->lines_size, bci);

	int line = (int)hotspot_line_of(method, (unsigned)bci);

	for (size_t i = 0; i < method->inline_call_count; i++)
		if (method->inline_calls[i].inlined_line == line)
			return method->inline_calls[i].line;
	return line;
}

void methods_sweep(struct methods *methods, uint64_t now_ns)
{
	bool crowded = methods->sites.count > MAX_SITES || methods->by_id.count > MAX_METHODS;

	if (!methods->swept_at_ns)
		methods->swept_at_ns = now_ns;
	if (now_ns - methods->swept_at_ns < (crowded ? 100 * MILLISECOND : SWEEP_PERIOD))
		return;
	methods->swept_at_ns = now_ns;
	map_cache_sweep(crowded, retire_site, methods);
	/* By use, not by asking the VM: memory that it has freed may be unmapped at any moment. */
	for (uint32_t id = 1; id <= methods->by_id.highest; id++) {
		struct method *method = ids_get(&methods->by_id, id);

		if (!method || !method->in_table)
			continue;
		if (crowded || (!method->recently_used && method->references == 1))
			retire_method(method);
		method->recently_used = false;
	}
}

bool methods_take_ids_freed(struct methods *methods)
{
	bool freed = methods->ids_freed;

	methods->ids_freed = false;
	return freed;
}
