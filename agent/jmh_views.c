#include "agent/jmh_views.h"

#include "formats/frames.h"
#include "formats/output.h"
#include "platform/os/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static uint32_t location_of(struct profile *into, const struct frames *frames, uint32_t id)
{
	const struct report_frame *frame = intern_key(&frames->table, id);
	struct profile_line line = { profile_function(into, frames_text(frames, frame->name), "",
						      frame->file ? frames_text(frames, frame->file)
								  : ""),
				     frame->line };
	enum frame_kind kind = frame->kind == FRAME_INLINED ? FRAME_COMPILED : frame->kind;

	return profile_location(into, profile_kind_mapping(into, kind), 0, &line, 1);
}

static int add_reversed(struct profile *into, struct frames *frames, uint32_t sample)
{
	size_t depth = frames_expand(frames, sample);
	uint32_t *stack = depth ? calloc(depth, sizeof(*stack)) : NULL;

	if (!stack)
		return -ENOMEM;
	for (size_t i = 0; i < depth; i++)
		stack[depth - 1 - i] = location_of(into, frames, frames->stack[i]);

	int err = profile_add(into, stack, depth, NULL, 0,
			      profile_values_of(frames->profile, sample));

	free(stack);
	return err;
}

int jmh_views_save_reversed(const struct profile *profile, const char *path, struct error *error)
{
	struct profile *reversed = profile_new_like(profile);
	struct frames frames = { .detail = FRAMES_BY_LINE };
	int err = reversed && frames_use(&frames, profile) ? 0 : -ENOMEM;

	for (uint32_t sample = 1; !err && sample <= profile->samples.count; sample++)
		err = add_reversed(reversed, &frames, sample);
	if (!err)
		reversed->info = profile->info;
	err = err ? error_set(error, -err, "out of memory")
		  : output_save_as(reversed, path, OUTPUT_HTML,
				   &(struct output_style){ .title = "Reversed stacks" }, error);
	frames_clear(&frames);
	profile_free(reversed);
	return err;
}

struct leaf {
	int64_t value;
	uint32_t name;
};

static int largest_first(const void *left, const void *right)
{
	const struct leaf *a = left, *b = right;

	return (a->value < b->value) - (a->value > b->value);
}

/* A leaf for each of the frames' texts, or NULL when out of memory. */
static struct leaf *add_up_leaves(struct frames *frames, const struct profile *profile)
{
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++)
		if (!frames_expand(frames, sample))
			return NULL;

	struct leaf *leaves = calloc((size_t)frames->texts.count + 1, sizeof(*leaves));

	for (uint32_t sample = 1; leaves && sample <= profile->samples.count; sample++) {
		if (!frames_expand(frames, sample))
			continue;

		struct leaf *leaf = &leaves[*frames->stack - 1];

		leaf->name = *frames->stack;
		leaf->value += profile_values_of(profile, sample)[profile->main_type];
	}
	return leaves;
}

int jmh_views_save_summary(const struct profile *profile, size_t rows, const char *path,
			   struct error *error)
{
	struct frames frames = { .detail = FRAMES_BY_NAME };
	struct leaf *leaves = frames_use(&frames, profile) ? add_up_leaves(&frames, profile) : NULL;
	struct profile_type type = profile->types[profile->main_type];
	double total = (double)profile_totals(profile).all;
	struct file_draft draft;
	int err = leaves ? file_begin(&draft, path, error)
			 : error_set(error, ENOMEM, "out of memory");

	if (leaves && !err) {
		qsort(leaves, frames.texts.count, sizeof(*leaves), largest_first);
		writer_printf(&draft.out, "%16s  percent  %s by function\n",
			      profile_text(profile, type.unit), profile_text(profile, type.name));
		for (size_t i = 0; i < rows && leaves[i].value > 0; i++)
			writer_printf(&draft.out, "%16" PRId64 "  %6.2f%%  %s\n", leaves[i].value,
				      100 * (double)leaves[i].value / total,
				      frames_text(&frames, leaves[i].name));
		err = file_commit(&draft, error);
	}
	free(leaves);
	frames_clear(&frames);
	return err;
}
