/* The tables that follow stacks of addresses, and tell what is at each. */
#include "formats/gperftools/address_stacks.h"

#include "platform/base/array.h"
#include "platform/base/writer.h"

#include <stdlib.h>
#include <string.h>

/* A line "NAME=VALUE" lets later paths begin with $NAME. */
struct variable {
	char name[64], value[4096];
};

static bool take_permissions(const char **at, bool *is_code)
{
	const char *start = *at + strspn(*at, " \t");
	size_t size = strspn(start, "-rwxps");

	if (size < 3 || (start[size] && start[size] != ' ' && start[size] != '\t'))
		return false;
	*is_code = memchr(start, 'x', size);
	*at = start + size;
	return true;
}

/* The kernel's columns: offset, device and inode. */
static bool take_file_columns(const char **at, uint64_t *offset)
{
	const char *next = *at;
	uint64_t found, unused;

	if (!text_take_hex(&next, &found) || !text_take_hex(&next, &unused) || *next++ != ':' ||
	    !text_take_hex(&next, &unused) || !text_take_hex(&next, &unused))
		return false;
	*offset = found;
	*at = next;
	return true;
}

static uint32_t add_path(struct profile *profile, const struct variable *variable, const char *path,
			 size_t size)
{
	size_t name_size = strlen(variable->name);
	struct writer expanded = { 0 };

	if (name_size && size > name_size && *path == '$' &&
	    strncmp(path + 1, variable->name, name_size) == 0) {
		writer_text(&expanded, variable->value);
		path += 1 + name_size;
		size -= 1 + name_size;
	}
	writer_put(&expanded, path, size);

	uint32_t string = profile_string(profile, writer_string(&expanded));

	profile->out_of_memory |= writer_close(&expanded) != 0;
	return string;
}

/* As the kernel lists them, or "START-END: PATH (@OFFSET) BUILD_ID". False if it is neither. */
static bool read_mapping(struct address_stacks *stacks, const struct variable *variable,
			 const char *at)
{
	struct profile_mapping mapping = { 0 };
	bool is_code = true;

	if (!text_take_hex(&at, &mapping.start))
		return false;
	text_take(&at, "-");
	if (!text_take_hex(&at, &mapping.limit))
		return false;
	text_take(&at, ":");
	take_permissions(&at, &is_code);

	bool is_kernels = take_file_columns(&at, &mapping.file_offset);
	const char *path = at + strspn(at, " \t");
	size_t size = is_kernels ? strlen(path) : strcspn(path, " \t");

	at = path + size;
	if (text_take(&at, "(@") && text_take_hex(&at, &mapping.file_offset))
		text_take(&at, ")");
	at += strspn(at, " \t");
	if (!is_code)
		return true;
	mapping.file = add_path(stacks->profile, variable, path, size);
	mapping.build_id =
		profile_string_of_size(stacks->profile, at, strspn(at, "0123456789abcdefABCDEF"));
	if (array_reserve(stacks->mappings, stacks->mapping_capacity, stacks->mapping_count + 1))
		stacks->mappings[stacks->mapping_count++] = mapping;
	else
		stacks->profile->out_of_memory = true;
	return true;
}

/* A map that went through a log has "... FILE:LINE] " before each line. */
static const char *without_log_prefix(const char *line)
{
	const char *end = line + strcspn(line, "[]");

	return end[0] == ']' && end[1] == ' ' ? end + 2 : line;
}

void address_stacks_read_mappings(struct address_stacks *stacks, struct text_lines *lines)
{
	struct variable variable = { "", "" };

	for (; lines->text; text_lines_next(lines)) {
		const char *line = without_log_prefix(lines->text), *equals = strchr(line, '=');

		if (read_mapping(stacks, &variable, line) || !equals)
			continue;
		line += strspn(line, " \t");
		snprintf(variable.name, sizeof(variable.name), "%.*s", (int)strcspn(line, " \t="),
			 line);
		snprintf(variable.value, sizeof(variable.value), "%s",
			 equals + 1 + strspn(equals + 1, " \t"));
	}
}

/* "FUNCTION (FILE:LINE)", "FUNCTION (LIBRARY)", or a state such as "GC". */
static void name_java_frame(struct address_stacks *stacks, uint64_t id, char *text)
{
	char *end = text + strlen(text), *open = strrchr(text, '(');
	const char *file = "";
	int64_t line = 0;

	if (open && open > text && open[-1] == ' ' && end[-1] == ')') {
		char *colon = strrchr(open, ':');

		open[-1] = end[-1] = '\0';
		if (colon && text_take_decimal(&(const char *){ colon + 1 }, &line))
			*colon = '\0';
		file = colon ? open + 1 : basename(open + 1);
	}
	address_stacks_name(stacks, id, strstr(text, "generated stub/JIT") ? "STUB" : text, file,
			    line);
}

void address_stacks_read_java_names(struct address_stacks *stacks, struct text_lines *lines)
{
	stacks->has_ids = true;
	for (; lines->text; text_lines_next(lines)) {
		const char *at = lines->text;
		uint64_t id;

		if (strncmp(at, "0x", 2) == 0 && text_take_hex(&at, &id) && strspn(at, " \t"))
			name_java_frame(stacks, id,
					lines->text + (at - lines->text) + strspn(at, " \t"));
	}
}
