/* stacks.h - numbers distinct stacks, which are lists of non-zero ids with the leaf first.
 *
 * A stack is cut, from its root, into segments of varints, and each segment is interned together
 * with its parent's id. Stacks thus share their common callers, as in a tree, but cost a lookup
 * for each segment instead of each frame. Context: thread. */
#pragma once

#include "platform/base/intern.h"
#include "platform/base/varint.h"

#include <stdbool.h>

enum {
	STACKS_SEGMENT_FRAMES = 16
};

/* The id of the stack that has `frames` on top of `callers`, which may be zero. Zero as intern_add
 * and intern_find give it. */
uint32_t stacks_extend(struct intern *stacks, bool may_add, uint32_t callers,
		       const uint32_t *frames, size_t count);

static inline uint32_t stacks_add(struct intern *stacks, const uint32_t *frames, size_t count)
{
	return stacks_extend(stacks, true, 0, frames, count);
}

struct stack_cursor {
	const struct intern *stacks;
	const uint8_t *at, *end;
	uint64_t parent;
};

static inline struct stack_cursor stacks_open(const struct intern *stacks, uint32_t stack)
{
	return (struct stack_cursor){ .stacks = stacks, .parent = stack };
}

/* The next frame towards the root, or 0 after it. */
static inline uint32_t stacks_next(struct stack_cursor *cursor)
{
	uint64_t frame;

	if (cursor->at == cursor->end && cursor->parent) {
		cursor->at = intern_key(cursor->stacks, cursor->parent);
		cursor->end = cursor->at + intern_size(cursor->stacks, cursor->parent);
		varint_get(&cursor->at, cursor->end, &cursor->parent);
	}
	varint_get(&cursor->at, cursor->end, &frame);
	return (uint32_t)frame;
}
