#include "consumer/slice.h"

#include "jvm/jvm.h"
#include "jvm/stubs.h"
#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "pprof/model.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
	MAX_INLINED = 256
};

static uint32_t mapping_of(struct profile *profile, const struct native_module *module)
{
	struct profile_mapping mapping = { .start = module->start,
					   .limit = module->limit,
					   .file_offset = module->file_offset,
					   .file = profile_string(profile, module->path),
					   .build_id = profile_string(profile, module->build_id) };

	return profile_mapping(profile, &mapping);
}

bool slice_open(struct slice *slice, enum event event, uint64_t period)
{
	const struct native_module *program = native_main_module();

	slice->profile = profile_new_for_event(event, (int64_t)period);
	if (!slice->profile)
		return false;
	profile_set_limit(slice->profile, PROFILE_LIMIT_BYTES);
	profile_info(slice->profile)->time_ns = (int64_t)clock_ns(CLOCK_REALTIME);
	slice->started_ns = clock_ns(CLOCK_MONOTONIC);
	if (event_table[event].is_named_in_comment)
		profile_comment(slice->profile, "event", event_name(event));
	if (program)
		mapping_of(slice->profile, program);
	return true;
}

static void describe_host(struct profile *profile)
{
	char text[512];

	snprintf(text, sizeof(text), "%s%s%s", libc_program_name(), *jvm_program() ? " " : "",
		 jvm_program());
	profile_comment(profile, "command", text);
	snprintf(text, sizeof(text), "%d", (int)getpid());
	profile_comment(profile, "pid", text);
	if (gethostname(text, sizeof(text)) == 0)
		profile_comment(profile, "host", text);
	if (*jvm_description())
		profile_comment(profile, "jvm", jvm_description());
}

struct profile *slice_close(struct slice *slice)
{
	struct profile *profile = slice->profile;

	if (profile) {
		profile_info(profile)->duration_ns =
			(int64_t)(clock_ns(CLOCK_MONOTONIC) - slice->started_ns);
		describe_host(profile);
	}
	slice->profile = NULL;
	slice_forget(slice);
	return profile;
}

/* The map holds pointers that are not null, so a placed frame rides in one with a low bit set. */
bool slice_recall(const struct slice *slice, uint64_t word, struct placed *placed)
{
	uintptr_t packed = (uintptr_t)map_get(&slice->places, word);

	*placed = (struct placed){ .location = packed >> 32, .frames = (uint32_t)packed >> 1 };
	return packed != 0;
}

struct placed slice_remember(struct slice *slice, uint64_t word, struct placed placed)
{
	if (!profile_is_full(slice->profile))
		map_put(&slice->places, word,
			(void *)((uintptr_t)placed.location << 32 | placed.frames << 1 | 1));
	return placed;
}

void slice_forget(struct slice *slice)
{
	map_clear(&slice->places);
}

/* Functions and mappings are remembered like frames, under tags that no frame has. */
static uint32_t recall_id(const struct slice *slice, uint64_t key)
{
	struct placed placed;

	return slice_recall(slice, key, &placed) ? placed.location : 0;
}

static uint32_t remember_id(struct slice *slice, uint64_t key, uint32_t id)
{
	return slice_remember(slice, key, (struct placed){ .location = id }).location;
}

/* pprof shows the system name when told to symbolise again, so it must stand alone. */
static uint32_t function_of(struct slice *slice, const struct method *method)
{
	uint64_t key = trace_word(TRACE_NEW_METHOD, method->entry.id);
	uint32_t function = method->in_table ? recall_id(slice, key) : 0;
	char system_name[1024];

	if (function)
		return function;
	snprintf(system_name, sizeof(system_name), "%s%s", method->name, method->signature);
	function = profile_function(slice->profile, method->name, system_name, method->file);
	return method->in_table ? remember_id(slice, key, function) : function;
}

static struct placed place_function(struct profile *profile, uint32_t mapping, uint64_t address,
				    uint32_t function)
{
	struct profile_line line = { .function = function };

	return (struct placed){ profile_location(profile, mapping, address, &line, 1), 1 };
}

static struct placed place_named(struct profile *profile, enum frame_kind kind, const char *name)
{
	return place_function(profile, profile_kind_mapping(profile, kind), 0,
			      profile_function(profile, name, "", ""));
}

struct placed slice_place_java(struct slice *slice, struct chain chain, bool interpreted)
{
	struct profile *profile = slice->profile;
	struct profile_line lines[1 + MAX_INLINED];
	const struct scope *scopes = chain.scopes;
	enum frame_kind kind = scopes[chain.count - 1].method->native ? FRAME_JNI
			       : interpreted			      ? FRAME_INTERPRETED
								      : FRAME_COMPILED;
	uint32_t shown = 0;

	if (chain.count > MAX_INLINED)
		return slice_place_marker(slice, "[truncated]");
	if (chain.is_partial)
		lines[shown++] = (struct profile_line){
			.function = profile_function(profile, "[inlined code]", "", "")
		};
	for (size_t i = 0; i < chain.count; i++) {
		const struct method *method = scopes[i].method;

		if (!method->hidden || slice->show_hidden)
			lines[shown++] = (struct profile_line){
				function_of(slice, method),
				methods_line_of(method, scopes[i].bci),
			};
	}
	if (shown == 0)
		return (struct placed){ 0 };
	return (struct placed){ profile_location(profile, profile_kind_mapping(profile, kind), 0,
						 lines, shown),
				shown };
}

struct placed slice_place_native(struct slice *slice, const struct native_frame *frame)
{
	struct native_symbol symbol;

	if (!frame->module)
		return slice_place_marker(slice, "[unknown]");
	native_symbolize(frame, &symbol);

	uint64_t module_key = trace_word(TRACE_NATIVE_NOTE, frame->module->id);
	uint64_t function_key = trace_word(
		TRACE_NEW_SITE, hash_bytes(0, symbol.system_name, strlen(symbol.system_name)));
	uint32_t mapping = recall_id(slice, module_key), function = recall_id(slice, function_key);

	if (!mapping)
		mapping = remember_id(slice, module_key, mapping_of(slice->profile, frame->module));
	if (!function)
		function = remember_id(
			slice, function_key,
			profile_function(slice->profile, symbol.name, symbol.system_name, ""));
	return place_function(slice->profile, mapping, frame->address, function);
}

/* Without its address, which would give away where the kernel is loaded. */
struct placed slice_place_kernel(struct slice *slice, uint64_t address)
{
	struct native_symbol symbol;

	return place_named(slice->profile, FRAME_KERNEL,
			   native_symbolize_kernel(address, &symbol) ? symbol.name : "[kernel]");
}

struct placed slice_place_stub(struct slice *slice, uintptr_t pc, uintptr_t blob_name)
{
	char name[128];

	stubs_name(pc, blob_name, name, sizeof(name));
	if (!*name)
		return slice_place_marker(slice, "[unknown]");
	return place_named(slice->profile, FRAME_STUB, name);
}

struct placed slice_place_generated(struct slice *slice, const char *list, uintptr_t start,
				    const char *name)
{
	struct profile *profile = slice->profile;
	struct profile_mapping mapping = { .limit = UINT64_MAX,
					   .file = profile_string(profile, list) };

	return place_function(profile, profile_mapping(profile, &mapping), start,
			      profile_function(profile, name, "", ""));
}

struct placed slice_place_marker(struct slice *slice, const char *name)
{
	return (struct placed){ profile_marker(slice->profile, name), 1 };
}
