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
