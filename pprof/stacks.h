/* stacks.h - numbers distinct stacks, which are lists of non-zero ids with the leaf first.
 *
 * A stack is cut, from its root, into segments of varints, and each segment is interned together
 * with its parent's id. Stacks thus share their common callers, as in a tree, but cost a lookup
 * for each segment instead of each frame. Context: thread. */
#pragma once

#include "platform/base/intern.h"
#include "platform/base/varint.h"

/* Both return the stack's id, or 0 as intern_add and intern_find do. */
uint32_t stacks_add(struct intern *stacks, const uint32_t *frames, size_t count);
uint32_t stacks_find(const struct intern *stacks, const uint32_t *frames, size_t count);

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
