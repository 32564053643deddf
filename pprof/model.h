/* model.h - the inside of a profile, for the code that reads, writes and reports on it. */
#pragma once

#include "pprof/pauses.h"
#include "pprof/profile.h"
#include "pprof/spans.h"
#include "pprof/stacks.h"
#include "pprof/times.h"

enum {
	PROFILE_MAX_TYPES = 32,
	PROFILE_MAX_COMMENTS = 256,
	PROFILE_TYPES_TEXT = 200,
};

/* Set in a label's value if pprof holds it as a number: the string is "4096" or "4096 bytes". */
#define PROFILE_LABEL_NUMBER UINT32_C(0x80000000)

struct profile_type {
	uint32_t name, unit; /* strings */
};

/* These three are keys of intern tables, so they have no padding. */
struct profile_function {
	uint32_t name, system_name, file; /* strings */
	int32_t start_line;
};

struct profile_location {
	uint64_t address;
	uint32_t mapping, line_count;
	struct profile_line lines[];
};

struct profile_sample {
	uint32_t stack, label_set;
	/* Of a wait for a lock, a stack that only blame shows: what its holder was doing. Or 0. */
	uint32_t holder;
};

struct profile {
	struct profile_info info;
	struct profile_type types[PROFILE_MAX_TYPES], period_type;
	size_t type_count, main_type;
	uint32_t comments[PROFILE_MAX_COMMENTS];
	size_t comment_count;

	struct intern strings, functions, mappings, locations, label_sets, stacks, samples;
	int64_t *values; /* type_count for each sample */
	size_t value_capacity;
	struct times times;
	struct spans spans;
	struct pauses pauses;
	struct moments moments[PROFILE_MAX_TYPES];
	/* Sums of absolute values. While these fit, no sum over samples can overflow. */
	int64_t magnitudes[PROFILE_MAX_TYPES];
	size_t deepest;	      /* locations in the longest stack */
	uint32_t last_sample; /* the sample that profile_add last added to */

	uint32_t kind_mappings[FRAME_KINDS];
	void *scratch;
	size_t scratch_capacity;
	size_t limit;
	bool full, out_of_memory;
	/* In pprof, a location with no address gets a hash of its names and lines. */
	bool makes_addresses;
};

/* Nanoseconds since the epoch; `to_ns` is just outside. */
struct time_range {
	int64_t from_ns, to_ns;
};

struct label_texts {
	const char *key, *value;
};

/* What to copy of a profile. Zeroed, it takes everything. */
struct profile_part {
	bool (*keep)(uint32_t sample, void *context); /* sample ids run from 1 to samples.count */
	void *context;
	const char *without_label; /* a key to leave off */
	const char *process;	   /* if given: a label for every sample, and a frame at its root */
	const uint32_t *stand_ins; /* if given, by location: the one to copy in its place */
	const struct label_texts *more_labels; /* each for the samples that lack its key */
	size_t more_label_count;
	const bool *without_comments; /* if given, by comment: whether to leave it off */
	bool without_times;
	const struct time_range *time_range; /* NULL: all of its time */
	const bool *in_spans;		     /* if given, by span: only the occurrences in those */
	uint32_t *new_ids; /* if given, receives at each kept sample's id that of its copy */
};

/* With no sample types yet. */
struct profile *profile_new(void);
/* Before any sample. Returns its index. */
size_t profile_add_type(struct profile *profile, const char *name, const char *unit);
uint32_t profile_string_of_size(struct profile *profile, const char *text, size_t size);
struct profile_label profile_label_from(struct profile *profile, const char *key,
					const char *value);
uint32_t profile_function_from(struct profile *profile, const struct profile_function *function);

/* The kind of a location's last line. */
enum frame_kind profile_kind_of(const struct profile *profile, uint32_t location);
/* The value of a comment or of a sample's label, or NULL. */
const char *profile_comment_of(const struct profile *profile, const char *key);
const char *profile_label_of(const struct profile *profile, uint32_t sample, const char *key);
/* As in "samples/count, cpu/nanoseconds". Returns `text`. */
const char *profile_describe_types(const struct profile *profile, char text[PROFILE_TYPES_TEXT]);
bool profile_same_types(const struct profile *a, const struct profile *b);
/* In any letter case. The count of types if there is none. */
size_t profile_type_named(const struct profile *profile, const char *name);
/* The one with the name and unit of another profile's type, or the count of types. */
size_t profile_type_like(const struct profile *profile, const struct profile *other, size_t type);
/* Keeps the types that `model` has too, in its order. There must be one. False when out of memory,
 * after which the profile can only be freed. */
bool profile_keep_types_of(struct profile *profile, const struct profile *model);
bool profile_is_of_event(const struct profile *profile, enum event event);
/* Whether a sample type is a level, as inuse_space is, and so does not grow with time. */
bool profile_type_is_level(const struct profile *profile, size_t type);
/* As profile_merge, for a part of `from`. */
int profile_merge_part(struct profile *into, const struct profile *from,
		       const struct profile_part *part, struct error *error);
/* A copy of that part alone, or NULL when out of memory. */
struct profile *profile_copy_part(const struct profile *from, const struct profile_part *part);
/* The last step of profile_add. The others are in profile.h. */
int profile_add_sample(struct profile *profile, struct profile_sample key, const int64_t *values);
/* Adds to the values of a sample that is there. */
void profile_add_to(struct profile *profile, uint32_t sample, const int64_t *values);
/* Explains a failure of profile_add, and returns it. */
int profile_explain(int err, struct error *error);

static inline int64_t profile_end_ns(const struct profile_info *info)
{
	int64_t end;

	return __builtin_add_overflow(info->time_ns, info->duration_ns, &end) ? INT64_MAX : end;
}

static inline bool profile_overlaps(const struct profile_info *info,
				    const struct time_range *time_range)
{
	return (profile_end_ns(info) > time_range->from_ns ||
		info->time_ns >= time_range->from_ns) &&
	       info->time_ns < time_range->to_ns;
}

/* By the middle of the millisecond, so that ranges which meet share none and miss none. A range of
 * NULL is all time. */
static inline bool time_range_holds(const struct time_range *time_range, int64_t time_ms)
{
	int64_t time_ns = time_ms * 1000000 + 500000;

	return !time_range || (time_range->from_ns <= time_ns && time_ns < time_range->to_ns);
}

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
	return string ? intern_key(&profile->strings, string) : "";
}

static inline const char *profile_label_text(const struct profile *profile,
					     const struct profile_label *label)
{
	return profile_text(profile, label->value & ~PROFILE_LABEL_NUMBER);
}

static inline const struct profile_function *profile_function_at(const struct profile *profile,
								 uint32_t id)
{
	return intern_key(&profile->functions, id);
}

static inline const struct profile_mapping *profile_mapping_at(const struct profile *profile,
							       uint32_t id)
{
	return intern_key(&profile->mappings, id);
}

static inline const struct profile_location *profile_location_at(const struct profile *profile,
								 uint32_t id)
{
	return intern_key(&profile->locations, id);
}

static inline const struct profile_sample *profile_sample_at(const struct profile *profile,
							     uint32_t id)
{
	return intern_key(&profile->samples, id);
}

static inline int64_t *profile_values_of(const struct profile *profile, uint32_t sample)
{
	return &profile->values[(size_t)(sample - 1) * profile->type_count];
}

/* Yields a sample's locations to stacks_next. */
static inline struct stack_cursor profile_stack_of(const struct profile *profile, uint32_t sample)
{
	return stacks_open(&profile->stacks, profile_sample_at(profile, sample)->stack);
}

static inline struct stack_cursor profile_holder_of(const struct profile *profile, uint32_t sample)
{
	return stacks_open(&profile->stacks, profile_sample_at(profile, sample)->holder);
}

/* Set 0 is empty. */
static inline const struct profile_label *profile_label_set(const struct profile *profile,
							    uint32_t set, size_t *count)
{
	*count = set ? intern_size(&profile->label_sets, set) / sizeof(struct profile_label) : 0;
	return set ? intern_key(&profile->label_sets, set) : NULL;
}

static inline const struct profile_label *profile_labels_of(const struct profile *profile,
							    uint32_t sample, size_t *count)
{
	return profile_label_set(profile, profile_sample_at(profile, sample)->label_set, count);
}
