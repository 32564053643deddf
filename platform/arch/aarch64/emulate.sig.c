#include "platform/arch/emulate.h"

#define BIT(name) (UINT32_C(1) << (name))
/* x19 to x29, and sp. */
#define KEPT_BY_CALLS UINT32_C(0xbff80000)

/* What the number 31 means in a field. */
enum thirty_one {
	IS_ZERO,
	IS_SP,
};

struct operand {
	uintptr_t value;
	bool is_known;
};

static const struct operand unknown;

void emulate_start(struct emulator *emulator, const struct frame *frame, struct guard *guard)
{
	emulator->known = frame->registers ? UINT32_MAX : BIT(A64_SP) | BIT(A64_FP);
	for (unsigned i = 0; frame->registers && i < A64_SP; i++)
		emulator->value[i] = frame->registers[i];
	emulator->pc = frame->pc;
	emulator->value[A64_SP] = emulator->first_sp = frame->sp;
	emulator->value[A64_FP] = frame->fp;
	emulator->guard = guard;
	emulator->store_count = 0;
}

static struct operand get(const struct emulator *emulator, unsigned name, enum thirty_one meaning)
{
	if (name == A64_SP && meaning == IS_ZERO)
		return (struct operand){ 0, true };
	return emulator->known & BIT(name) ? (struct operand){ emulator->value[name], true }
					   : unknown;
}

/* An unknown stack pointer is zero, and may yet come back from the frame pointer. */
static void set(struct emulator *emulator, unsigned name, enum thirty_one meaning,
		struct operand result)
{
	if (name == A64_SP && meaning == IS_ZERO)
		return;
	emulator->value[name] = result.is_known ? result.value : 0;
	emulator->known =
		result.is_known ? emulator->known | BIT(name) : emulator->known & ~BIT(name);
}

static struct operand plus(struct operand base, int64_t amount)
{
	return (struct operand){ base.value + amount, base.is_known };
}

/* Reads only the stack and the VM's thread: other pointers may be anything. */
static void do_load(struct emulator *emulator, const struct a64_access *access, uintptr_t address)
{
	bool is_safe = address && (access->base == A64_SP || access->base == A64_THREAD ||
				   emulate_is_on_stack(emulator, address));

	for (unsigned i = 0; i < access->count; i++) {
		uintptr_t value = is_safe ? emulate_load(emulator, address + i * sizeof(value)) : 0;

		set(emulator, access->registers[i], IS_ZERO, (struct operand){ value, value != 0 });
	}
}

static void do_store(struct emulator *emulator, const struct a64_access *access, uintptr_t address)
{
	for (unsigned i = 0; address && i < access->count; i++) {
		struct operand stored = get(emulator, access->registers[i], IS_ZERO);

		/* An unknown store to a return slot names a handler in the same frame: skip it. */
		if (stored.is_known || (access->count == 2 && address >= emulator->first_sp))
			emulate_store(emulator, address + i * sizeof(address), stored.value);
	}
}

static enum emulate_event do_access(struct emulator *emulator, const struct a64_access *access)
{
	struct operand base = get(emulator, access->base, IS_SP);
	struct operand step = plus(get(emulator, access->step_register, IS_ZERO), access->step);
	uintptr_t address = access->has_address && base.is_known ? base.value + access->offset : 0;

	if (access->is_load)
		do_load(emulator, access, address);
	else if (access->base == A64_SP || access->base == A64_FP)
		do_store(emulator, access, address);
	if (step.value || !step.is_known)
		set(emulator, access->base, IS_SP,
		    step.is_known ? plus(base, (int64_t)step.value) : unknown);
	if (access->is_load || access->base != A64_THREAD || access->count != 1 ||
	    !emulate_sp(emulator) ||
	    get(emulator, access->registers[0], IS_ZERO).value != emulate_sp(emulator))
		return EMULATE_NEXT;
	emulator->anchor_offset = (int32_t)access->offset;
	return EMULATE_ANCHOR;
}

static void do_logic_with_constant(struct emulator *emulator, uint32_t word)
{
	struct operand result = get(emulator, a64_rn(word), IS_ZERO);
	unsigned operation = a64_bits(word, 30, 29);
	uint64_t mask = a64_bitmask(word);

	result.value = operation == 1	? result.value | mask
		       : operation == 2 ? result.value ^ mask
					: result.value & mask;
	if (!(word >> 31))
		result.value = (uint32_t)result.value;
	set(emulator, a64_rd(word), operation == 3 ? IS_ZERO : IS_SP, result);
}

static enum emulate_event do_with_constant(struct emulator *emulator, uint32_t word)
{
	unsigned to = a64_rd(word), from = a64_rn(word);
	struct operand result = get(emulator, to, IS_ZERO);
	int64_t amount;

	if (a64_adds_constant(word, &amount)) {
		set(emulator, to, IS_SP, plus(get(emulator, from, IS_SP), amount));
		return to == A64_FP && from == A64_SP		       ? EMULATE_ENTER
		       : to == A64_SP && from == A64_FP && amount == 0 ? EMULATE_LEAVE
								       : EMULATE_NEXT;
	}
	if (a64_bits(word, 25, 23) == 4) {
		do_logic_with_constant(emulator, word);
		return EMULATE_NEXT;
	}
	if (a64_moves_wide(word, &result.value))
		result.is_known |= !a64_is_movk(word);
	else
		result.is_known = a64_forms_address(word, emulator->pc - A64_SIZE, &result.value);
	set(emulator, to, IS_ZERO, result);
	return EMULATE_NEXT;
}

/* add or sub, of 64 bits. Only the extended form can name sp. */
static void do_sum(struct emulator *emulator, uint32_t word)
{
	bool is_extended = word >> 21 & 1, sets_flags = word >> 29 & 1;
	unsigned extension = a64_bits(word, 15, 13);
	struct operand left = get(emulator, a64_rn(word), is_extended ? IS_SP : IS_ZERO);
	struct operand right = get(emulator, a64_rm(word), IS_ZERO);

	if (is_extended && extension == 2)
		right.value = (uint32_t)right.value;
	else if (is_extended ? extension % 4 != 3 : a64_bits(word, 23, 22) != 0)
		right = unknown;
	right.value <<= a64_bits(word, is_extended ? 12 : 15, 10);
	set(emulator, a64_rd(word), is_extended && !sets_flags ? IS_SP : IS_ZERO,
	    right.is_known ? plus(left, (int64_t)(word >> 30 & 1 ? -right.value : right.value))
			   : unknown);
}

static void do_with_registers(struct emulator *emulator, uint32_t word)
{
	bool is_move = (word & 0xffe0ffe0) == 0xaa0003e0;
	bool only_compares = (word & 0x1fe00000) == 0x1a400000;
	/* We take the signature off wherever a return address is used. */
	bool only_signs = (word & 0xffff8000) == 0xdac10000;

	if ((word & 0x9f000000) == 0x8b000000)
		do_sum(emulator, word);
	else if (!only_compares && !only_signs)
		set(emulator, a64_rd(word), IS_ZERO,
		    is_move ? get(emulator, a64_rm(word), IS_ZERO) : unknown);
}

/* No stack pointer or return address comes from these, so it is enough to forget what they write.
 */
static void do_other(struct emulator *emulator, uint32_t word)
{
	unsigned conversion = a64_bits(word, 18, 16);
	bool reads_system = word >> 20 == 0xd53, reads_lane = (word & 0xbfe0ec00) == 0x0e002c00;
	bool reads_float =
		(word & 0x5f20fc00) == 0x1e200000 && conversion / 2 != 1 && conversion != 7;
	bool adds_vector_length = (word & 0xffa0f800) == 0x04205000;

	if (word == A64_SVC)
		set(emulator, A64_X0, IS_ZERO, unknown);
	else if (reads_system || reads_lane || reads_float || adds_vector_length)
		set(emulator, a64_rd(word), adds_vector_length ? IS_SP : IS_ZERO, unknown);
}

/* C1 calls some stubs by adr x30, label; and a jump, which may take three instructions. */
static uintptr_t link_set_before(struct guard *guard, uintptr_t jump)
{
	uintptr_t at = jump - (a64_branch_of(code_at(guard, jump)).is_direct ? 1 : 3) * A64_SIZE,
		  link;
	uint32_t word = code_at(guard, at);

	return a64_rd(word) == A64_LR && a64_forms_address(word, at, &link) ? link : 0;
}

static enum emulate_event do_jump(struct emulator *emulator, struct a64_branch branch)
{
	uintptr_t target = code_target(emulator->guard, emulator->pc - A64_SIZE);
	uintptr_t link = target ? link_set_before(emulator->guard, emulator->pc - A64_SIZE) : 0;

	if (link)
		emulator->known &= KEPT_BY_CALLS;
	if (target) {
		emulator->pc = link ?: target;
		return EMULATE_JUMP;
	}
	emulator->jumped_through = branch.through;
	return branch.through == A64_LR ? EMULATE_RETURN : EMULATE_INDIRECT;
}

enum emulate_event emulate_step(struct emulator *emulator)
{
	uintptr_t at = emulator->pc;
	uint32_t word = code_at(emulator->guard, at);
	struct a64_branch branch = a64_branch_of(word);
	struct a64_access access;

	emulator->pc += A64_SIZE;
	if (branch.kind == FLOW_STOP)
		return EMULATE_STUCK;
	if (branch.kind == FLOW_BRANCH)
		return emulate_branch(emulator, at + branch.distance);
	if (branch.kind >= FLOW_JUMP)
		return do_jump(emulator, branch);
	if (a64_access_of(word, &access))
		return do_access(emulator, &access);
	if (a64_bits(word, 28, 26) == 4)
		return do_with_constant(emulator, word);
	if (branch.kind == FLOW_CALL)
		emulator->known &= KEPT_BY_CALLS;
	else if (a64_bits(word, 27, 25) == 5)
		do_with_registers(emulator, word);
	else
		do_other(emulator, word);
	return EMULATE_NEXT;
}

struct frame emulate_return(struct emulator *emulator)
{
	uintptr_t link = emulate_sp(emulator) ? emulate_register(emulator, A64_LR) : 0;

	return (struct frame){ .pc = arch_code_address(link),
			       .sp = emulate_sp(emulator),
			       .fp = emulate_register(emulator, A64_FP) };
}
