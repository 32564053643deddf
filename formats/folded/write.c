#include "formats/folded/folded.h"

#include "formats/describe.h"
#include "formats/frames.h"
#include "platform/base/array.h"
#include "platform/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Samples that differ only in lines, addresses or labels make one line. */
struct folder {
	struct frames frames;
	struct intern stacks;
	int64_t *weights; /* by stack id - 1 */
	size_t weight_capacity;
};

static bool fold_sample(struct folder *folder, uint32_t sample, int64_t value)
{
	size_t known = folder->stacks.count, depth = frames_expand(&folder->frames, sample);
	uint32_t stack = depth ? stacks_add(&folder->stacks, folder->frames.stack, depth) : 0;

	if (!stack ||
	    !array_reserve(folder->weights, folder->weight_capacity, folder->stacks.count))
		return false;
	memset(&folder->weights[known], 0, (folder->stacks.count - known) * sizeof(int64_t));
	folder->weights[stack - 1] += value;
	return true;
}

/* Whether the period is what a sample weighs. Some profilers state one that is not. */
static bool fits_period(const struct folder *folder, const struct profile *profile)
{
	double period = (double)profile->info.period;
	bool all_whole = true;

	if (strcmp(profile_text(profile, profile->types[0].name), "samples") == 0 &&
	    fabs(describe_sample_weight(profile, profile->main_type) - period) < period / 2)
		return true;
	for (uint32_t id = 1; all_whole && id <= folder->stacks.count; id++)
		all_whole = folder->weights[id - 1] % profile->info.period == 0;
	return all_whole;
}

static int64_t unit_of_weight(const struct folder *folder, const struct profile *profile)
{
	struct profile_type type = profile->types[profile->main_type];

	if (type.name == profile->period_type.name && type.unit == profile->period_type.unit &&
	    strcmp(profile_text(profile, type.unit), "nanoseconds") == 0 &&
	    profile->info.period > 0 && fits_period(folder, profile))
		return profile->info.period;
	return 1;
}

/* Rounds to whole units, but never to none. What is left over goes to the next line, so that the
 * total stays true. */
static int64_t whole_units(int64_t value, int64_t unit, __int128_t *left_over)
{
	__int128_t owed = *left_over + value % unit;
	int64_t units = value / unit + (2 * owed >= unit) - (2 * owed < -unit);

	if (!units || (units < 0) != (value < 0))
		units = value < 0 ? -1 : 1;
	*left_over += value - (__int128_t)units * unit;
	return units;
}

static int smallest_first(const void *left, const void *right)
{
	const int64_t *a = *(int64_t *const *)left, *b = *(int64_t *const *)right;

	return (*a > *b) - (*a < *b) ?: (a > b) - (a < b);
}

/* A whole weight stays. Of the others the small go first, so that larger ones make up for those
 * that were raised to one unit. The total then does not depend on the order of the samples, and the
 * page's download has the same. */
static bool round_weights(struct folder *folder, int64_t unit)
{
	int64_t **order = calloc((size_t)folder->stacks.count + 1, sizeof(*order));
	size_t count = 0;
	__int128_t left_over = 0;

	if (!order)
		return false;
	for (uint32_t i = 0; unit > 1 && i < folder->stacks.count; i++)
		if (folder->weights[i] % unit)
			order[count++] = &folder->weights[i];
		else
			folder->weights[i] /= unit;
	qsort(order, count, sizeof(*order), smallest_first);
	for (size_t i = 0; i < count; i++)
		*order[i] = whole_units(*order[i], unit, &left_over);
	free(order);
	return true;
}

/* Escapes each name once. Name N runs from starts[N - 1] to starts[N] in the result. */
static char *escape_names(const struct frames *frames, size_t *starts)
{
	struct writer escaped = { 0 };

	for (uint32_t id = 1; id <= frames->texts.count; id++) {
		text_escape(&escaped, frames_text(frames, id), ';');
		starts[id] = escaped.size;
	}
	writer_string(&escaped);
	if (escaped.err)
		writer_close(&escaped);
	return escaped.bytes;
}

static bool print_lines(struct folder *folder, struct writer *out)
{
	size_t *starts = calloc((size_t)folder->frames.texts.count + 1, sizeof(*starts));
	char *names = starts ? escape_names(&folder->frames, starts) : NULL;
	uint32_t *stack = folder->frames.stack; /* has held each of these stacks */
	bool printed = names;

	for (uint32_t id = 1; names && id <= folder->stacks.count && !out->err; id++) {
		int64_t weight = folder->weights[id - 1];
		struct stack_cursor cursor = stacks_open(&folder->stacks, id);
		size_t depth = 0;

		if (!weight)
			continue;
		for (uint32_t name; (name = stacks_next(&cursor));)
			stack[depth++] = name;
		while (depth--) {
			size_t start = starts[stack[depth] - 1];

			writer_put(out, names + start, starts[stack[depth]] - start);
			writer_byte(out, depth ? ';' : ' ');
		}
		writer_printf(out, "%" PRId64 "\n", weight);
	}
	free(starts);
	free(names);
	return printed;
}

int folded_write(const struct profile *profile, bool threads, struct writer *out)
{
	struct folder folder = { .frames = { .detail = FRAMES_BY_NAME, .threads = threads } };
	bool done = frames_use(&folder.frames, profile);

	for (uint32_t sample = 1; done && sample <= profile->samples.count; sample++)
		done = fold_sample(&folder, sample,
				   profile_values_of(profile, sample)[profile->main_type]);
	done = done && round_weights(&folder, unit_of_weight(&folder, profile)) &&
	       print_lines(&folder, out);
	frames_clear(&folder.frames);
	intern_clear(&folder.stacks);
	free(folder.weights);
	return done ? 0 : -ENOMEM;
}
