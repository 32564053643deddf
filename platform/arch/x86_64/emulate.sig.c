#include "platform/arch/emulate.h"

#include <string.h>

#define BIT(name) (UINT32_C(1) << (name))
/* rbx, rsp, rbp and r12 to r15. */
#define KEPT_BY_CALLS UINT32_C(0xf038)

/* The register that a one-byte opcode overwrites, a row of the opcode map to a string:
 *   r  reg   m  r/m   x  both   a  rax   s  rax, rcx, rdx, rsi and rdi   g  depends on reg */
static const char overwritten[16][17] = {
	"mmrraa..mmrraa..", "mmrraa..mmrraa..", "mmrraa..mmrraa..", "mmrraa..........",
	"................", "................", "...r.....r.r....", "................",
	"gg.g..xxmmrrmr.m", ".sssssssas.....a", "aa..ssss..ssssss", "mmmmmmmmmmmmmmmm",
	"mm....mm........", "mmmm...a........", "sss.............", "......gg......gg",
};

void emulate_start(struct emulator *emulator, const struct frame *frame, struct guard *guard)
{
	static const uint8_t saved_as[X86_REGISTERS] = {
		REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};

	emulator->known = frame->registers ? 0xffff : BIT(X86_RSP) | BIT(X86_RBP);
	for (unsigned i = 0; frame->registers && i < X86_REGISTERS; i++)
		emulator->value[i] = (uintptr_t)frame->registers[saved_as[i]];
	emulator->pc = frame->pc;
	emulator->value[X86_RSP] = emulator->first_sp = frame->sp;
	emulator->value[X86_RBP] = frame->fp;
	emulator->guard = guard;
	emulator->thrown_at = 0;
	emulator->store_count = 0;
}

static void set(struct emulator *emulator, unsigned name, uintptr_t value)
{
	emulator->value[name] = value;
	emulator->known = value ? emulator->known | BIT(name) : emulator->known & ~BIT(name);
}

static void push(struct emulator *emulator, uintptr_t value)
{
	emulate_store(emulator, emulator->value[X86_RSP] -= 8, value);
}

static uintptr_t pop(struct emulator *emulator)
{
	uintptr_t value = emulate_load(emulator, emulator->value[X86_RSP]);

	emulator->value[X86_RSP] += 8;
	return value;
}

/* Zero if unknown. */
static uintptr_t address_of(const struct emulator *emulator, const struct x86_instruction *op)
{
	uintptr_t base = op->base == X86_RIP ? emulator->pc : emulate_register(emulator, op->base);

	if (!base)
		return 0;
	if (op->index == X86_NO_REGISTER)
		return base + op->displacement;
	if (!(emulator->known & BIT(op->index)))
		return 0;
	return base + op->displacement + (emulator->value[op->index] << op->scale);
}

/* Reads only the stack and the VM's thread, which r15 holds: other pointers may be anything. */
static uintptr_t operand_of(struct emulator *emulator, const struct x86_instruction *op)
{
	if (!op->memory)
		return emulate_register(emulator, op->base);

	uintptr_t address = address_of(emulator, op);
	bool on_stack = op->base == X86_RSP || emulate_is_on_stack(emulator, address);

	return address && (on_stack || op->base == X86_R15) ? emulate_load(emulator, address) : 0;
}

static char overwritten_by_group(const struct x86_instruction *op)
{
	unsigned operation = op->reg & 7;

	if (op->opcode <= 0x83)
		return operation == 7 ? '.' : 'm';
	if (op->opcode <= 0xf7)
		return operation < 2 ? '.' : operation < 4 ? 'm' : 's';
	return operation < 2 ? 'm' : '.';
}

static char overwritten_by_0f(unsigned opcode)
{
	if (opcode >> 4 == 4 || opcode == 0xaf || (opcode >= 0xb6 && opcode <= 0xb8) ||
	    (opcode >= 0xbc && opcode <= 0xbf))
		return 'r';
	return opcode >> 4 == 9 ? 'm' : opcode == 0xb1 ? 'a' : '.';
}

/* Vector instructions are left out: no stack pointer or return address passes through them. */
static void forget_result(struct emulator *emulator, const struct x86_instruction *op)
{
	char result = op->map == X86_0F ? overwritten_by_0f(op->opcode)
					: overwritten[op->opcode >> 4][op->opcode & 15];

	if (result == 'g')
		result = overwritten_by_group(op);
	if (result == 'r' || result == 'x')
		emulator->known &= ~BIT(op->reg);
	if ((result == 'm' || result == 'x') && !op->memory)
		emulator->known &= ~BIT(op->base);
	if (result == 'a' || result == 's')
		emulator->known &= ~BIT(X86_RAX);
	if (result == 's')
		emulator->known &= ~(BIT(X86_RCX) | BIT(X86_RDX) | BIT(X86_RSI) | BIT(X86_RDI));
}

/* add, and, sub with an immediate. */
static bool do_arithmetic(struct emulator *emulator, const struct x86_instruction *op)
{
	uintptr_t *value = &emulator->value[op->base];

	if (op->reg == 0)
		*value += op->immediate;
	else if (op->reg == 4)
		*value &= op->immediate;
	else if (op->reg == 5)
		*value -= op->immediate;
	else
		return false;
	return true;
}

static bool do_wide(struct emulator *emulator, const struct x86_instruction *op)
{
	uintptr_t source = emulate_register(emulator, op->reg);

	switch (op->opcode) {
	case 0x81:
	case 0x83:
		return !op->memory && do_arithmetic(emulator, op);
	case 0x89:
		if (!op->memory)
			set(emulator, op->base, source);
		/* An unknown store to a return slot names a handler in the same frame: skip it. */
		else if (source && (op->base == X86_RSP || op->base == X86_RBP) &&
			 address_of(emulator, op))
			emulate_store(emulator, address_of(emulator, op), source);
		return true;
	case 0x8b:
		set(emulator, op->reg, operand_of(emulator, op));
		return true;
	case 0x8d:
		set(emulator, op->reg, address_of(emulator, op));
		return true;
	default:
		return false;
	}
}

static bool do_stack(struct emulator *emulator, const struct x86_instruction *op)
{
	if (op->opcode >> 3 == 0x50 >> 3) {
		push(emulator, emulate_register(emulator, op->base));
	} else if (op->opcode >> 3 == 0x58 >> 3) {
		set(emulator, op->base, pop(emulator));
		if (op->base == X86_RDX)
			emulator->thrown_at = emulate_register(emulator, X86_RDX);
	} else if (op->opcode == 0x68 || op->opcode == 0x6a || op->opcode == 0x9c) {
		push(emulator, 0);
	} else if (op->opcode == 0xff && (op->reg & 7) == 6) {
		push(emulator, operand_of(emulator, op));
	} else if (op->opcode == 0x9d || (op->opcode == 0x8f && op->memory)) {
		pop(emulator);
	} else {
		return false;
	}
	return true;
}

static bool is_enter(const struct x86_instruction *op)
{
	return op->wide && !op->memory &&
	       ((op->opcode == 0x8b && op->reg == X86_RBP && op->base == X86_RSP) ||
		(op->opcode == 0x89 && op->base == X86_RBP && op->reg == X86_RSP));
}

static enum emulate_event do_one_byte(struct emulator *emulator, const struct x86_instruction *op)
{
	unsigned opcode = op->opcode, operation = op->reg & 7;

	if (opcode >> 4 == 7)
		return emulate_branch(emulator, emulator->pc + op->immediate);
	if (opcode == 0xe9 || opcode == 0xeb) {
		emulator->pc += op->immediate;
		return EMULATE_JUMP;
	}
	if (opcode == 0xc3 || opcode == 0xc2)
		return EMULATE_RETURN;
	if (opcode == 0xcc || opcode == 0xf4)
		return EMULATE_STUCK;
	if (opcode == 0xff && operation == 4) {
		emulator->jumped_through = op->memory ? X86_NO_REGISTER : op->base;
		return op->index == X86_NO_REGISTER ? EMULATE_INDIRECT : EMULATE_TABLE;
	}
	if (opcode == 0xc9) {
		set(emulator, X86_RSP, emulate_register(emulator, X86_RBP));
		set(emulator, X86_RBP, pop(emulator));
		return EMULATE_LEAVE;
	}
	if (opcode == 0xe8 && op->immediate == 0)
		push(emulator, emulator->pc);
	else if (opcode == 0xe8 || (opcode == 0xff && operation == 2))
		emulator->known &= KEPT_BY_CALLS;
	else if (!do_stack(emulator, op) && !(op->wide && do_wide(emulator, op)))
		forget_result(emulator, op);
	if (opcode == 0x89 && op->memory && op->reg == X86_RSP && op->base == X86_R15) {
		emulator->anchor_offset = op->displacement;
		return EMULATE_ANCHOR;
	}
	return is_enter(op) ? EMULATE_ENTER : EMULATE_NEXT;
}

enum emulate_event emulate_step(struct emulator *emulator)
{
	uintptr_t code[X86_WINDOW / 8] = { 0 };
	struct x86_instruction op;
	enum emulate_event event = EMULATE_NEXT;

	if (!guard_load(emulator->guard, emulator->pc, &code[0]))
		return EMULATE_STUCK;
	/* Code may end with its page. */
	code[1] = guard_read(emulator->guard, emulator->pc + 8).value;
	if (!x86_decode((const uint8_t *)code, &op))
		return EMULATE_STUCK;
	emulator->pc += op.length;
	if (op.vector || op.map > X86_0F)
		return EMULATE_NEXT;
	if (op.map == X86_ONE_BYTE)
		event = do_one_byte(emulator, &op);
	else if (op.opcode >> 4 == 8)
		event = emulate_branch(emulator, emulator->pc + op.immediate);
	else if (op.opcode == 0x0b)
		event = EMULATE_STUCK;
	else
		forget_result(emulator, &op);
	return emulator->known & BIT(X86_RSP) ? event : EMULATE_STUCK;
}

struct frame emulate_return(struct emulator *emulator)
{
	uintptr_t sp = emulator->value[X86_RSP];

	return (struct frame){ .pc = emulate_load(emulator, sp),
			       .sp = sp + 8,
			       .fp = emulate_register(emulator, X86_RBP) };
}

bool code_follows_call(struct guard *guard, uintptr_t address, uintptr_t *target)
{
	uint8_t before[16];
	const uint8_t *end = before + sizeof(before);
	int32_t distance;

	*target = 0;
	if (!guard_copy(guard, before, address - sizeof(before), sizeof(before)))
		return false;
	/* mov r10, imm64; call r10 */
	if (end[-13] == 0x49 && end[-12] == 0xba && end[-2] == 0xff && end[-1] == 0xd2) {
		memcpy(target, end - 11, sizeof(*target));
		return true;
	}
	if (end[-5] == 0xe8) {
		memcpy(&distance, end - 4, sizeof(distance));
		*target = address + distance;
		return true;
	}
	for (int length = 2; length <= 7; length++)
		if (end[-length] == 0xff && (end[1 - length] >> 3 & 7) == 2)
			return true;
	return false;
}
