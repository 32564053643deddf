#include "cli/report/mine.h"

#include "platform/base/array.h"
#include "platform/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"

/* The JDK's packages, the profiler's own, and standard libraries that are linked into programs. */
static const char *const platform_names[] = {
	"java.",	"javax.",  "jdk.",     "sun.",	  "com.sun.", "com.ibm.jvm.",
	"com.ibm.oti.", "openj9.", "sigwalk.", "std::",	  "core::",   "alloc::",
	"__gnu_cxx::",	"__rust_", "runtime.", "__libc_", "_start",
};

/* Without their endings and versions. */
static const char *const platform_files[] = {
	"libc",	      "libm",	 "libdl",     "librt",	  "libpthread",	   "ld",
	"ld-linux",   "ld-musl", "libstdc++", "libc++",	  "libgcc",	   "linux-vdso",
	"libsigwalk", "libjvm",	 "libjava",   "libjli",	  "libjimage",	   "libnio",
	"libnet",     "libzip",	 "libverify", "libjsvml", "libmanagement", "libinstrument",
	"libextnet",  "java",
};

int mine_add(struct mine *mine, const char *list, struct error *error)
{
	mine->is_given = true;
	for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
		size_t size = length = strcspn(list, SEPARATORS);

		if (mine->count == MINE_MAX_PREFIXES)
			return error_set(error, E2BIG, "--mine has more names than the limit of %d",
					 MINE_MAX_PREFIXES);
		while (size && list[size - 1] == '*')
			size--;
		mine->prefixes[mine->count++] = (struct mine_prefix){ list, size, size < length };
	}
	return 0;
}

/* Java's packages have slashes in some files. */
static bool starts_with(const char *name, struct mine_prefix prefix)
{
	for (size_t i = 0; i < prefix.size; i++)
		if (name[i] != prefix.text[i] &&
		    !(name[i] && strchr("./", name[i]) && strchr("./", prefix.text[i])))
			return false;
	return prefix.is_open || !isalnum((unsigned char)prefix.text[prefix.size - 1]) ||
	       !isalnum((unsigned char)name[prefix.size]);
}

static bool starts_with_one_of(const char *name, const char *const *texts, size_t count)
{
	while (count--)
		if (starts_with(name,
				(struct mine_prefix){ texts[count], strlen(texts[count]), false }))
			return true;
	return false;
}

static bool is_platform_file(const char *path)
{
	const char *name = basename(path);

	if (strcmp(name, "[vdso]") == 0 || strncmp(name, "libj9", strlen("libj9")) == 0)
		return true;
	for (size_t i = 0; i < ARRAY_COUNT(platform_files); i++) {
		size_t size = strlen(platform_files[i]);

		if (strncmp(name, platform_files[i], size) != 0)
			continue;
		/* libc-2.17.so is the C library, and libc-client.so is not. */
		if (!name[size] || name[size] == '.' || strchr(platform_files[i], '-') ||
		    (name[size] == '-' && isdigit((unsigned char)name[size + 1])) ||
		    strcmp(name + size, "_s.so.1") == 0)
			return true;
	}
	return false;
}

static bool is_users(const struct mine *mine, const char *name, const char *binary,
		     enum frame_kind kind)
{
	/* Rust writes a trait's method as <Type as Trait>::method. */
	name += strspn(name, "<&");
	for (size_t i = 0; i < mine->count; i++)
		if (starts_with(name, mine->prefixes[i]) ||
		    (kind == FRAME_NATIVE && starts_with(basename(binary), mine->prefixes[i])))
			return true;
	if (mine->count || kind == FRAME_KERNEL || kind == FRAME_STUB || kind == FRAME_MARKER ||
	    (kind == FRAME_UNKNOWN && name[0] == '['))
		return false;
	return !is_platform_file(binary) &&
	       !starts_with_one_of(name, platform_names, ARRAY_COUNT(platform_names));
}

static bool has_class_leaves(const struct profile *profile)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		if (event_table[event].has_class_leaf && profile_is_of_event(profile, event))
			return true;
	return false;
}

/* What was allocated or waited for is no code, though it may be the user's class. */
static bool is_class(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location_at(profile, id);

	return profile_kind_of(profile, id) == FRAME_UNKNOWN && location->line_count == 1 &&
	       !profile_function_at(profile, location->lines[0].function)->file;
}

bool mine_mark(struct mine_marks *marks, const struct frames *frames)
{
	const struct profile *profile = frames->profile;

	if (!mine_is_asked(marks))
		return true;
	if (!array_reserve(marks->names, marks->capacity, frames->texts.count))
		return false;
	while (marks->count < frames->texts.count)
		marks->names[marks->count++] = false;

	bool has_classes = has_class_leaves(profile);

	for (uint32_t id = 1; id <= profile->locations.count; id++) {
		uint32_t mapping = profile_location_at(profile, id)->mapping;
		const char *binary = profile_text(
			profile, mapping ? profile_mapping_at(profile, mapping)->file : 0);

		if (has_classes && is_class(profile, id))
			continue;
		for (uint32_t at = frames->starts[id - 1]; at < frames->starts[id]; at++) {
			uint32_t name = frames_name_of(frames, frames->ids[at]);
			const char *text = frames_text(frames, name);

			marks->names[name - 1] =
				marks->names[name - 1] ||
				(!text_has_ending(text, "[]") &&
				 is_users(marks->mine, text, binary, profile_kind_of(profile, id)));
			marks->has_any |= marks->names[name - 1];
		}
	}
	return true;
}

bool mine_has(const struct mine_marks *marks, uint32_t name)
{
	return !mine_is_asked(marks) || (name <= marks->count && marks->names[name - 1]);
}

size_t mine_innermost(const struct mine_marks *marks, const struct frames *frames, size_t depth)
{
	size_t at = 0;

	while (at < depth && !mine_has(marks, frames_name_of(frames, frames->stack[at])))
		at++;
	return at;
}

uint32_t mine_charged(struct frames *frames, size_t innermost, size_t depth)
{
	if (!depth)
		return 0;

	uint32_t name = frames_name_of(frames, frames->stack[innermost < depth ? innermost : 0]);

	if (innermost < depth || (depth == 1 && frames_text(frames, name)[0] == '['))
		return name;
	return frames_add_text(frames, "[other code]");
}

void mine_clear(struct mine_marks *marks)
{
	free(marks->names);
	*marks = (struct mine_marks){ 0 };
}
