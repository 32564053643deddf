#include "consumer/naming.h"

#include "jvm/stubs.h"
#include "platform/base/hash.h"
#include "pprof/profile.h"

enum {
	MAX_INLINED = 256
};

/* The map holds pointers that are not null, so a frame rides in one with a low bit set. */
bool naming_recall(const struct naming *naming, uint64_t word, struct named_frame *frame)
{
	uintptr_t packed = (uintptr_t)map_get(&naming->known, word);

	*frame = (struct named_frame){ .id = packed >> 32, .depth = (uint32_t)packed >> 1 };
	return packed != 0;
}

struct named_frame naming_remember(struct naming *naming, uint64_t word, struct named_frame frame)
{
	if (!named_frame_has_failed(frame))
		map_put(&naming->known, word,
			(void *)((uintptr_t)frame.id << 32 | frame.depth << 1 | 1));
	return frame;
}

void naming_forget(struct naming *naming)
{
	map_clear(&naming->known);
}

/* Functions and mappings are remembered like frames, under tags that no frame has. */
static uint32_t recall_id(const struct naming *naming, uint64_t key)
{
	struct named_frame frame;

	return naming_recall(naming, key, &frame) ? frame.id : 0;
}

static uint32_t remember_id(struct naming *naming, uint64_t key, uint32_t id)
{
	return naming_remember(naming, key, (struct named_frame){ id, 1 }).id;
}

static uint32_t add_texts(struct naming *naming, enum entry_kind kind, const void *fields,
			  size_t size, const char *const *texts)
{
	struct writer *out = writer_rewind(&naming->text);

	writer_put(out, fields, size);
	for (; *texts; texts++)
		writer_put(out, *texts, strlen(*texts) + 1);
	return out->err ? 0
			: dictionary_add(naming->dictionary,
					 (struct entry_parts){ kind, .data = out->bytes,
							       .size = out->size });
}

static uint32_t add_function(struct naming *naming, const char *name, const char *system_name)
{
	return add_texts(naming, ENTRY_FUNCTION, &(uint8_t){ false }, 1,
			 (const char *[]){ name, system_name, NULL });
}

static uint32_t function_of(struct naming *naming, struct method *method)
{
	if (!method->function)
		method->function = add_texts(
			naming, ENTRY_FUNCTION, &(uint8_t){ true }, 1,
			(const char *[]){ method->name, method->signature, method->file, NULL });
	return method->function;
}

uint32_t naming_module(struct naming *naming, const struct native_module *module)
{
	uint64_t key = trace_word(TRACE_NATIVE_NOTE, module->id);
	struct mapping_fields fields = { module->start, module->limit, module->file_offset };

	return recall_id(naming, key)
		       ?: remember_id(naming, key,
				      add_texts(naming, ENTRY_MAPPING, &fields, sizeof(fields),
						(const char *[]){ module->path, module->build_id,
								  NULL }));
}

/* A frame in the making. */
struct draft {
	uint32_t refs[2 + MAX_INLINED], depth;
	bool has_failed;
	struct __attribute__((packed)) {
		uint64_t address;
		uint32_t kind;
		int32_t lines[1 + MAX_INLINED];
	} fields;
};

static void begin_frame(struct draft *draft, enum frame_kind kind, uint32_t mapping,
			uint64_t address)
{
	draft->refs[0] = mapping;
	draft->depth = 0;
	draft->has_failed = kind == FRAME_NATIVE && !mapping;
	draft->fields.address = address;
	draft->fields.kind = kind;
}

static void add_line(struct draft *draft, uint32_t function, int32_t line)
{
	draft->fields.lines[draft->depth++] = line;
	draft->refs[draft->depth] = function;
	draft->has_failed |= !function;
}

static struct named_frame end_frame(struct naming *naming, const struct draft *draft)
{
	struct entry_parts parts = { ENTRY_FRAME, draft->refs, 1 + draft->depth, &draft->fields,
				     sizeof(struct frame_fields) + draft->depth * sizeof(int32_t) };

	return (struct named_frame){ draft->depth && !draft->has_failed
					     ? dictionary_add(naming->dictionary, parts)
					     : 0,
				     draft->depth };
}

static struct named_frame frame_of(struct naming *naming, enum frame_kind kind, uint32_t mapping,
				   uint64_t address, uint32_t function)
{
	struct draft draft;

	begin_frame(&draft, kind, mapping, address);
	add_line(&draft, function, 0);
	return end_frame(naming, &draft);
}

static struct named_frame frame_called(struct naming *naming, enum frame_kind kind,
				       const char *name)
{
	return frame_of(naming, kind, 0, 0, add_function(naming, name, ""));
}

struct named_frame naming_java(struct naming *naming, struct chain chain, bool interpreted)
{
	const struct scope *scopes = chain.scopes;
	enum frame_kind kind = scopes[chain.count - 1].method->native ? FRAME_JNI
			       : interpreted			      ? FRAME_INTERPRETED
								      : FRAME_COMPILED;
	struct draft draft;

	if (chain.count > MAX_INLINED)
		return naming_marker(naming, "[truncated]");
	begin_frame(&draft, kind, 0, 0);
	if (chain.is_partial)
		add_line(&draft, add_function(naming, "[inlined code]", ""), 0);
	for (size_t i = 0; i < chain.count; i++)
		if (!scopes[i].method->hidden || naming->show_hidden)
			add_line(&draft, function_of(naming, scopes[i].method),
				 methods_line_of(scopes[i].method, scopes[i].bci));
	return end_frame(naming, &draft);
}

struct named_frame naming_native(struct naming *naming, const struct native_frame *frame)
{
	if (!frame->module)
		return naming_marker(naming, "[unknown]");

	uint64_t key = trace_word(TRACE_NEW_SITE, hash_word(hash_word(0, frame->module->id),
							    native_function_start(frame)));
	uint32_t function = recall_id(naming, key);
	struct native_symbol symbol;

	if (!function) {
		native_symbolize(frame, &symbol);
		function = remember_id(naming, key,
				       add_function(naming, symbol.name, symbol.system_name));
	}
	return frame_of(naming, FRAME_NATIVE, naming_module(naming, frame->module), frame->address,
			function);
}

/* Without its address, which would give away where the kernel is loaded. */
struct named_frame naming_kernel(struct naming *naming, uint64_t address)
{
	struct native_symbol symbol;

	return frame_called(naming, FRAME_KERNEL,
			    native_symbolize_kernel(address, &symbol) ? symbol.name : "[kernel]");
}

struct named_frame naming_stub(struct naming *naming, uintptr_t pc, uintptr_t blob_name)
{
	char name[128];

	stubs_name(pc, blob_name, name, sizeof(name));
	return *name ? frame_called(naming, FRAME_STUB, name) : naming_marker(naming, "[unknown]");
}

struct named_frame naming_generated(struct naming *naming, const char *list, uintptr_t start,
				    const char *name)
{
	struct mapping_fields fields = { .limit = UINT64_MAX };
	uint32_t mapping = add_texts(naming, ENTRY_MAPPING, &fields, sizeof(fields),
				     (const char *[]){ list, NULL });

	return frame_of(naming, FRAME_NATIVE, mapping, start, add_function(naming, name, ""));
}

struct named_frame naming_class(struct naming *naming, const char *name)
{
	return frame_called(naming, FRAME_UNKNOWN, name);
}

struct named_frame naming_marker(struct naming *naming, const char *name)
{
	return frame_called(naming, FRAME_MARKER, name);
}

uint32_t naming_marked_stack(struct naming *naming, const char *name)
{
	uint32_t frame = naming_marker(naming, name).id;

	return frame ? dictionary_add_stack(naming->dictionary, &frame, 1) : 0;
}

const char *naming_name_of(const struct naming *naming, uint32_t frame)
{
	uint32_t function = dictionary_at(naming->dictionary, frame)->refs[1];

	return entry_next_text(dictionary_at(naming->dictionary, function), &(size_t){ 1 });
}
