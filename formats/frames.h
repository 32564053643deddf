/* frames.h - a profile's stacks as reports show them: inlined calls expanded and every frame
 * named. Context: thread. */
#pragma once

#include "platform/base/writer.h"
#include "pprof/model.h"

/* A key of an intern table, so it has no padding. */
struct report_frame {
	uint32_t name, file; /* texts; file is 0 if unknown */
	int32_t line;
	uint32_t kind;
};

/* What the ids in a stack stand for. */
enum frames_detail {
	FRAMES_BY_NAME, /* texts */
	FRAMES_BY_LINE, /* report_frames */
};

/* Zero it and set the first four fields. It may serve several profiles in turn, and equal frames
 * then have equal ids. */
struct frames {
	enum frames_detail detail;
	bool threads;	      /* the root of each stack is [thread name] */
	bool stable_names;    /* as names_make_stable leaves them */
	bool keeps_jvm_names; /* and not those of jvm_languages.h */
	struct intern texts, table;
	bool out_of_memory;

	const struct profile *profile;
	bool is_of_go;
	uint32_t *starts, *ids; /* location N expands to ids[starts[N - 1]] up to ids[starts[N]] */
	uint32_t *text_ids;	/* by the profile's string; 0 until it is first needed */
	uint32_t *stack;
	size_t start_capacity, id_capacity, stack_capacity;
};

/* Turns to a profile. False when out of memory. */
bool frames_use(struct frames *frames, const struct profile *profile);
/* Fills frames->stack, leaf first, and returns the depth, which is 0 only when out of memory. */
size_t frames_expand(struct frames *frames, uint32_t sample);
/* Changes a name of the current profile as `stable_names` does. */
void frames_make_stable(const struct frames *frames, char *name);
/* The id of a text; 0 when out of memory. */
uint32_t frames_add_text(struct frames *frames, const char *text);
void frames_clear(struct frames *frames);

/* A thread's pool, as poolOf in page/web/format.js names it: worker-* for worker-12. */
void frames_put_pool(const char *thread, struct writer *out);

/* For FRAMES_BY_LINE. */
static inline const struct report_frame *frames_at(const struct frames *frames, uint32_t id)
{
	return intern_key(&frames->table, id);
}

static inline uint32_t frames_name_of(const struct frames *frames, uint32_t id)
{
	return frames->detail == FRAMES_BY_NAME ? id : frames_at(frames, id)->name;
}

static inline const char *frames_text(const struct frames *frames, uint32_t id)
{
	return intern_key(&frames->texts, id);
}
