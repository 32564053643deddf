/* flow.h - where control goes after an instruction of generated code. Context: any. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum flow_kind {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_CALL,
	FLOW_BRANCH,
	/* The rest never reach the next instruction. */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_STOP,
};

enum {
	FLOW_WINDOW = 24 /* bytes that flow_decode may look at */
};

struct flow {
	enum flow_kind kind;
	uint8_t length;
	bool is_direct;
	int32_t distance; /* from its end to its target, if it is direct */
};

/* False for what HotSpot does not emit. */
bool flow_decode(const uint8_t code[FLOW_WINDOW], struct flow *flow);

/* These find branches and jumps without decoding. Between them they pass on each one that stays
 * within the code, and other bytes that look like one. Offsets count from `code`, which FLOW_WINDOW
 * more bytes follow. */
typedef void flow_guess_fn(uint32_t end, uint32_t target, void *context);

void flow_guess_long_branches(const uint8_t *code, uint32_t size, flow_guess_fn *guess,
			      void *context);
/* Only those to `target`, since a short one is too easily mistaken. */
void flow_guess_short_branches(const uint8_t *code, uint32_t size, uint32_t target,
			       flow_guess_fn *guess, void *context);
