/* address_stacks.h - stacks of bare addresses, whose files or names come later in the input.
 * Context: thread. */
#pragma once

#include "formats/text_lines.h"
#include "platform/base/map.h"
#include "pprof/model.h"

struct address_sample {
	size_t first, depth; /* in `addresses`, leaf first */
	int64_t values[EVENT_MAX_TYPES];
	int64_t block_size; /* becomes the label `bytes`, unless it is zero */
};

struct address_stacks {
	struct profile *profile;
	bool has_ids; /* Java's, in place of addresses */
	struct address_sample *samples;
	uint64_t *addresses;
	struct profile_mapping *mappings;
	size_t count, address_count, mapping_count;
	size_t capacity, address_capacity, mapping_capacity;
	struct map locations, names; /* by address + 1 */
};

/* False when out of memory. The others mark that in the profile. */
bool address_stacks_open(struct address_stacks *stacks);
void address_stacks_add_type(struct address_stacks *stacks, const char *name, const char *unit);
/* Returns a sample with no addresses or values yet, or NULL. */
struct address_sample *address_stacks_begin(struct address_stacks *stacks);
void address_stacks_push(struct address_stacks *stacks, uint64_t address);
void address_stacks_name(struct address_stacks *stacks, uint64_t address, const char *function,
			 const char *file, int64_t line);

/* A signal handler may see the leaf twice: in the context, and in its own walk. */
void address_stacks_drop_repeated_leaves(struct address_stacks *stacks);
void address_sample_drop_caller(struct address_stacks *stacks, struct address_sample *sample);

/* Both read from the current line to the end, and skip what they do not know. */
void address_stacks_read_mappings(struct address_stacks *stacks, struct text_lines *lines);
void address_stacks_read_java_names(struct address_stacks *stacks, struct text_lines *lines);

/* Frees the stacks. Hands over their profile, unless `lines` has failed, and returns its error. */
int address_stacks_finish(struct address_stacks *stacks, struct text_lines *lines,
			  struct profile **profile);
