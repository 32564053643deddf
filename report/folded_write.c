#include "report/folded.h"

#include "base/array.h"
#include "base/text.h"
#include "report/frames.h"

#include <errno.h>
#include <inttypes.h>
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

static int64_t unit_of_weight(const struct profile *profile)
{
	struct profile_type type = profile->types[profile->main_type];

	if (type.name == profile->period_type.name && type.unit == profile->period_type.unit &&
	    strcmp(profile_text(profile, type.unit), "nanoseconds") == 0 &&
	    profile->info.period > 0)
		return profile->info.period;
	return 1;
}

/* Rounds to whole units. What is left over goes to the next line, so that the total stays true. */
static int64_t whole_units(int64_t value, int64_t unit, __int128_t *left_over)
{
	*left_over += value % unit;

	int64_t rounding = (2 * *left_over >= unit) - (2 * *left_over < -unit);

	*left_over -= (__int128_t)rounding * unit;
	return value / unit + rounding;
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

static bool print_lines(struct folder *folder, int64_t unit, struct writer *out)
{
	size_t *starts = calloc((size_t)folder->frames.texts.count + 1, sizeof(*starts));
	char *names = starts ? escape_names(&folder->frames, starts) : NULL;
	uint32_t *stack = folder->frames.stack; /* has held each of these stacks */
	__int128_t left_over = 0;
	bool printed = names;

	for (uint32_t id = 1; names && id <= folder->stacks.count && !out->err; id++) {
		int64_t weight = whole_units(folder->weights[id - 1], unit, &left_over);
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
	done = done && print_lines(&folder, unit_of_weight(profile), out);
	frames_clear(&folder.frames);
	intern_clear(&folder.stacks);
	free(folder.weights);
	return done ? 0 : -ENOMEM;
}
