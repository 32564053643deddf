#include "platform/arch/flow.h"

#include "platform/arch/aarch64/decode.h"

#include <string.h>

/* movk xzr. HotSpot hides data in two of these, after the nop that follows a call. */
static bool is_filler(uint32_t word)
{
	return a64_is_movk(word) && a64_rd(word) == A64_SP;
}

bool flow_decode(const uint8_t code[FLOW_WINDOW], struct flow *flow)
{
	uint32_t words[3];

	memcpy(words, code, sizeof(words));

	struct a64_branch branch = a64_branch_of(words[0]);

	*flow = (struct flow){ .kind = words[0] == A64_NOP ? FLOW_PADDING : branch.kind,
			       .length = A64_SIZE,
			       .is_direct = branch.is_direct,
			       .distance = (int32_t)branch.distance - A64_SIZE };
	if (words[0] == A64_NOP && is_filler(words[1]) && is_filler(words[2]))
		flow->length = sizeof(words);
	return true;
}
