#include "formats/gperftools/address_stacks.h"

#include "platform/base/array.h"
#include "pprof/codec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool address_stacks_open(struct address_stacks *stacks)
{
	*stacks = (struct address_stacks){ .profile = profile_new() };
	return stacks->profile;
}

void address_stacks_add_type(struct address_stacks *stacks, const char *name, const char *unit)
{
	stacks->profile->main_type = profile_add_type(stacks->profile, name, unit);
}

static bool succeeded(struct address_stacks *stacks, bool allocated)
{
	stacks->profile->out_of_memory |= !allocated;
	return !stacks->profile->out_of_memory;
}

struct address_sample *address_stacks_begin(struct address_stacks *stacks)
{
	if (!succeeded(stacks, array_reserve(stacks->samples, stacks->capacity, stacks->count + 1)))
		return NULL;
	stacks->samples[stacks->count] = (struct address_sample){ .first = stacks->address_count };
	return &stacks->samples[stacks->count++];
}

void address_stacks_push(struct address_stacks *stacks, uint64_t address)
{
	if (!succeeded(stacks, array_reserve(stacks->addresses, stacks->address_capacity,
					     stacks->address_count + 1)))
		return;
	stacks->addresses[stacks->address_count++] = address;
	stacks->samples[stacks->count - 1].depth++;
}

/* The map holds pointers, so the line and its function ride in one. */
void address_stacks_name(struct address_stacks *stacks, uint64_t address, const char *function,
			 const char *file, int64_t line)
{
	if (address == UINT64_MAX || map_get(&stacks->names, address + 1))
		return;

	uint64_t packed = profile_function(stacks->profile, function, "", file) |
			  (uint64_t)(line > 0 && line <= INT32_MAX ? line : 0) << 32;

	succeeded(stacks, packed && map_put(&stacks->names, address + 1, (void *)packed));
}

void address_sample_drop_caller(struct address_stacks *stacks, struct address_sample *sample)
{
	stacks->addresses[sample->first + 1] = stacks->addresses[sample->first];
	sample->first++;
	sample->depth--;
}

void address_stacks_drop_repeated_leaves(struct address_stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++) {
		struct address_sample *sample = &stacks->samples[i];

		if (sample->depth > 1 &&
		    stacks->addresses[sample->first] == stacks->addresses[sample->first + 1] + 1)
			address_sample_drop_caller(stacks, sample);
	}
}

static int by_start(const void *left, const void *right)
{
	const struct profile_mapping *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int by_holding(const void *address, const void *entry)
{
	const struct profile_mapping *mapping = entry;

	return (*(const uint64_t *)address >= mapping->limit) -
	       (*(const uint64_t *)address < mapping->start);
}

/* The program comes first in a profile. It is the first file that is no library. */
static void order_mappings(struct address_stacks *stacks)
{
	for (size_t i = 0; i < stacks->mapping_count && !stacks->profile->mappings.count; i++) {
		const char *file = profile_text(stacks->profile, stacks->mappings[i].file);

		if (*file && *file != '[' && !strstr(basename(file), ".so"))
			profile_mapping(stacks->profile, &stacks->mappings[i]);
	}
	if (stacks->mapping_count)
		qsort(stacks->mappings, stacks->mapping_count, sizeof(*stacks->mappings), by_start);
}

static uint32_t location_at(struct address_stacks *stacks, uint64_t address)
{
	uint64_t key = address + 1 ?: 1;
	uint32_t location = (uint32_t)(uintptr_t)map_get(&stacks->locations, key);

	if (location)
		return location;

	uintptr_t name = (uintptr_t)map_get(&stacks->names, key);
	struct profile_line line = { (uint32_t)name, (int32_t)(name >> 32) };
	const struct profile_mapping *mapping =
		stacks->mapping_count ? bsearch(&address, stacks->mappings, stacks->mapping_count,
						sizeof(*mapping), by_holding)
				      : NULL;

	location = profile_location(stacks->profile,
				    mapping ? profile_mapping(stacks->profile, mapping) : 0,
				    stacks->has_ids && name ? 0 : address, &line, name != 0);
	succeeded(stacks,
		  location && map_put(&stacks->locations, key, (void *)(uintptr_t)location));
	return location;
}

static int add_sample(struct address_stacks *stacks, const struct address_sample *sample,
		      uint32_t *locations)
{
	struct profile_label label = { 0 };
	char size[24];

	for (size_t i = 0; i < sample->depth; i++)
		locations[i] = location_at(stacks, stacks->addresses[sample->first + i]);
	if (sample->block_size) {
		snprintf(size, sizeof(size), "%" PRId64, sample->block_size);
		label.key = profile_string(stacks->profile, "bytes");
		label.value = profile_string(stacks->profile, size) | PROFILE_LABEL_NUMBER;
	}
	return profile_add(stacks->profile, locations, sample->depth, &label, label.key != 0,
			   sample->values);
}

static void add_samples(struct address_stacks *stacks, struct text_lines *lines)
{
	uint32_t *locations = NULL;
	size_t capacity = 0;

	order_mappings(stacks);
	for (size_t i = 0; i < stacks->count && !lines->err; i++) {
		const struct address_sample *sample = &stacks->samples[i];

		if (sample->depth > READ_MAX_DEPTH)
			lines->err = error_set(lines->error, EFBIG,
					       "a stack is deeper than the limit of %d frames",
					       READ_MAX_DEPTH);
		else
			text_lines_check(lines,
					 array_reserve(locations, capacity, sample->depth + 1)
						 ? add_sample(stacks, sample, locations)
						 : -ENOMEM);
	}
	free(locations);
}

int address_stacks_finish(struct address_stacks *stacks, struct text_lines *lines,
			  struct profile **profile)
{
	add_samples(stacks, lines);
	if (text_lines_check(lines, stacks->profile->out_of_memory ? -ENOMEM : 0))
		profile_free(stacks->profile);
	*profile = lines->err ? NULL : stacks->profile;
	free(stacks->samples);
	free(stacks->addresses);
	free(stacks->mappings);
	map_clear(&stacks->locations);
	map_clear(&stacks->names);
	return lines->err;
}
