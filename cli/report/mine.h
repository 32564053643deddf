/* mine.h - tells the user's own code from what it runs on. Context: thread. */
#pragma once

#include "formats/frames.h"

enum {
	MINE_MAX_PREFIXES = 64
};

/* Zeroed, it is not asked for, and all code counts. */
struct mine {
	bool is_given;
	/* With none, the user's code is all but the JDK, the C library and the kernel. */
	struct mine_prefix {
		const char *text;
		size_t size;
		bool is_open; /* it may end inside a word */
	} prefixes[MINE_MAX_PREFIXES];
	size_t count;
};

/* Adds a list separated by commas or spaces, which must outlive it. */
int mine_add(struct mine *mine, const char *list, struct error *error);

/* Which names of one struct frames are the user's. Zero it, and set `mine` or leave it NULL. */
struct mine_marks {
	const struct mine *mine;
	bool *names; /* by text - 1 */
	size_t count, capacity;
	bool has_any;
};

static inline bool mine_is_asked(const struct mine_marks *marks)
{
	return marks->mine && marks->mine->is_given;
}

/* Call after each frames_use. False when out of memory. */
bool mine_mark(struct mine_marks *marks, const struct frames *frames);
bool mine_has(const struct mine_marks *marks, uint32_t name);
/* The place in frames->stack of the innermost frame that is the user's; `depth` if none is. */
size_t mine_innermost(const struct mine_marks *marks, const struct frames *frames, size_t depth);
/* The name that such a stack is charged to: [other code], unless it is only a mark such as [lost].
 * 0 when out of memory. */
uint32_t mine_charged(struct frames *frames, size_t innermost, size_t depth);
void mine_clear(struct mine_marks *marks);
