#include "cli/lines/lines.h"

#include "cli/cli.h"
#include "cli/lines/debug_file.h"
#include "cli/lines/source_map.h"
#include "cli/progress.h"
#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "platform/base/writer.h"
#include "platform/os/process.h"
#include "pprof/model.h"
#include "walker/native/demangle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SEVERAL_OWNERS ((void *)2)

struct binary {
	struct debug_file file;
	bool is_found;
	struct source_map map;
	Dwarf_Addr dwarf_bias;
	struct map owners; /* from a name's hash to that of its file, or SEVERAL_OWNERS */
};

static void read_binary(const struct lines *lines, struct binary *binary, const char *path,
			const char *build_id)
{
	progress_step("reading %s", basename(path));
	*binary = (struct binary){ 0 };
	binary->is_found = debug_file_open(&binary->file, lines->root.text, path, build_id);

	Dwarf *dwarf = binary->is_found
			       ? dwfl_module_getdwarf(binary->file.module, &binary->dwarf_bias)
			       : NULL;
	char package[PATH_MAX];

	if (dwarf) {
		debug_file_package(&binary->file, package);
		source_map_read(&binary->map, dwarf, package);
	}
	if ((binary->is_found && *build_id) || !lines->tells_of_missing)
		return;
	progress_end();
	if (*build_id)
		cli_say("no lines for %s: no file with the build id %s is here", path, build_id);
	else if (binary->is_found)
		cli_say("the profile has no build id for %s: names are wrong if it has changed",
			path);
	else
		cli_say("no names for %s: it is not here", path);
}

/* NULL if the mapping names none. Older formats have neither names nor build ids. */
static struct binary *binary_of(struct lines *lines, struct profile *profile, uint32_t mapping_id,
				bool has_name)
{
	const struct profile_mapping *mapping = profile_mapping_at(profile, mapping_id);
	const char *path = profile_text(profile, mapping->file);
	const char *build_id = profile_text(profile, mapping->build_id);
	const char *key = *build_id ? build_id : path;
	uint32_t known = lines->build_ids.count;

	if (*path != '/' || (!*build_id && (has_name || !lines->tells_of_missing)))
		return NULL;

	uint32_t id = array_reserve(lines->binaries, lines->capacity, (size_t)known + 1)
			      ? intern_add(&lines->build_ids, key, strlen(key))
			      : 0;

	profile->out_of_memory |= !id;
	if (id > known)
		read_binary(lines, &lines->binaries[id - 1], path, build_id);
	return id ? &lines->binaries[id - 1] : NULL;
}

static uint32_t add_path(struct profile *profile, const struct source_frame *frame)
{
	struct writer path = { 0 };

	if (frame->file && *frame->file != '/' && frame->folder && *frame->folder == '/')
		writer_printf(&path, "%s/", frame->folder);
	writer_text(&path, frame->file ?: "");

	uint32_t id = profile_string(profile, writer_string(&path));

	profile->out_of_memory |= writer_close(&path) != 0;
	return id;
}

static void name_function(struct profile *profile, struct profile_function *function,
			  const char *symbol)
{
	char name[1024];

	demangle(symbol, name, sizeof(name));
	function->name = profile_string(profile, name);
	function->system_name = profile_string(profile, symbol);
}

/* Code that had no symbol where it ran may have one here, in .gnu_debugdata for one. */
static struct profile_function outermost_function(struct profile *profile, uint32_t id,
						  struct binary *binary, Dwarf_Addr address)
{
	const struct profile_location *location = profile_location_at(profile, id);
	struct profile_function function = { 0 };

	if (location->line_count)
		function = *profile_function_at(profile, location->lines[0].function);
	if (function.name && !strstr(profile_text(profile, function.name), "+0x"))
		return function;

	const char *symbol = debug_file_symbol(&binary->file, address);

	if (symbol)
		name_function(profile, &function, symbol);
	return function;
}

/* Gives a static function of C its file's name, if another function has its own. Whichever was
 * named before that was known is named again, in a second pass. */
static void tell_apart(struct lines *lines, struct binary *binary, struct profile *profile,
		       struct profile_function *function, const struct source_frame *frame)
{
	const char *file = frame->owner ? basename(frame->owner) : "";
	uint64_t key = hash_bytes(0, frame->symbol, strlen(frame->symbol)) | 1;
	void *owner = (void *)(hash_bytes(0, file, strlen(file)) | 1),
	     *known = map_get(&binary->owners, key);
	bool is_told_apart = frame->owner && strstr(profile_text(profile, function->name), " (");
	char name[1024];

	if (is_told_apart || (known && known != owner)) {
		lines->has_new_ambiguity |= known && known != SEVERAL_OWNERS;
		owner = SEVERAL_OWNERS;
	}
	map_put(&binary->owners, key, owner);
	if (owner != SEVERAL_OWNERS || !frame->owner)
		return;
	snprintf(name, sizeof(name), "%s", frame->symbol);
	demangle_add_source(name, sizeof(name), file);
	function->name = profile_string(profile, name);
}

/* Returns a location to take its place. */
static uint32_t with_lines(struct lines *lines, struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location_at(profile, id);
	uint32_t mapping_id = location->mapping;
	uint64_t pc = location->address;

	if (!mapping_id || location->line_count > 1 ||
	    (location->line_count && location->lines[0].line))
		return id;

	struct binary *binary = binary_of(lines, profile, mapping_id, location->line_count > 0);
	const struct profile_mapping *mapping = profile_mapping_at(profile, mapping_id);
	struct source_frame frames[SOURCE_MAP_MAX_FRAMES] = { 0 };
	struct profile_line found[SOURCE_MAP_MAX_FRAMES];
	Dwarf_Addr address;

	if (!binary || !binary->is_found || pc < mapping->start || pc >= mapping->limit ||
	    !debug_file_address(&binary->file, pc - mapping->start + mapping->file_offset,
				&address))
		return id;

	struct profile_function outermost = outermost_function(profile, id, binary, address);
	bool has_told = binary->map.lacks_split_units;
	size_t count = source_map_find(&binary->map, address - binary->dwarf_bias, frames) ?: 1;

	if (binary->map.lacks_split_units && !has_told) {
		progress_end();
		cli_say("no inlined calls for parts of %s: their .dwo files are not here, nor in a "
			".dwp beside it",
			profile_text(profile, mapping->file));
	}
	profile->out_of_memory |= binary->map.out_of_memory;
	if (!outermost.name && !frames[0].file)
		return id;
	for (size_t i = 0; i < count; i++) {
		struct profile_function function =
			i + 1 == count ? outermost : (struct profile_function){ 0 };

		if (!function.name)
			name_function(profile, &function, frames[i].symbol ?: "[unknown]");
		if (frames[i].symbol)
			tell_apart(lines, binary, profile, &function, &frames[i]);
		if (frames[i].file)
			function.file = add_path(profile, &frames[i]);
		found[i] = (struct profile_line){ profile_function_from(profile, &function),
						  frames[i].line };
	}
	return profile_location(profile, mapping_id, pc, found, count);
}

int lines_add(struct lines *lines, struct profile **profile, struct error *error)
{
	struct profile *bare = *profile;
	uint32_t count = bare->locations.count,
		 *stand_ins = calloc((size_t)count + 1, sizeof(*stand_ins));
	size_t limit = bare->limit;

	bare->limit = 0;
	do {
		lines->has_new_ambiguity = false;
		for (uint32_t id = 1; stand_ins && id <= count && !bare->out_of_memory; id++)
			stand_ins[id] = with_lines(lines, bare, id);
	} while (lines->has_new_ambiguity);
	bare->limit = limit;

	struct profile *full =
		stand_ins && !bare->out_of_memory
			? profile_copy_part(bare, &(struct profile_part){ .stand_ins = stand_ins })
			: NULL;

	free(stand_ins);
	if (!full)
		return profile_explain(-ENOMEM, error);
	profile_free(bare);
	*profile = full;
	return 0;
}

void lines_add_to_all(struct lines *lines, struct bundle *bundle)
{
	struct error error;

	for (enum event event = 0; event < EVENT_COUNT; event++) {
		int err = bundle->profiles[event]
				  ? lines_add(lines, &bundle->profiles[event], &error)
				  : 0;

		progress_end();
		cli_status(err, &error);
	}
}

void lines_add_from_process(pid_t pid, struct bundle *bundle)
{
	struct lines lines = { .root = process_root(pid) };

	lines_add_to_all(&lines, bundle);
	lines_clear(&lines);
}

void lines_clear(struct lines *lines)
{
	for (uint32_t i = 0; i < lines->build_ids.count; i++) {
		source_map_clear(&lines->binaries[i].map);
		map_clear(&lines->binaries[i].owners);
		debug_file_close(&lines->binaries[i].file);
	}
	free(lines->binaries);
	intern_clear(&lines->build_ids);
}
