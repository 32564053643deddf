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

void flow_guess_long_branches(const uint8_t *code, uint32_t size, flow_guess_fn *guess,
			      void *context)
{
	struct flow flow;

	for (uint32_t end = A64_SIZE; end <= size; end += A64_SIZE)
		if (flow_decode(code + end - A64_SIZE, &flow) && flow.is_direct &&
		    end + (uint32_t)flow.distance < size)
			guess(end, end + (uint32_t)flow.distance, context);
}

/* All are long. */
void flow_guess_short_branches(const uint8_t *code, uint32_t size, uint32_t target,
			       flow_guess_fn *guess, void *context)
{
	(void)code, (void)size, (void)target, (void)guess, (void)context;
}
