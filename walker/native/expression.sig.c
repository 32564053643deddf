#include "walker/native/expression.h"

#include "walker/native/reader.h"
#include "walker/native/row.h"

/* DWARF 5, section 7.7.1. There are no branches here, so every expression ends. */
enum operation {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08,
	OP_CONST8S = 0x0f,
	OP_CONSTU = 0x10,
	OP_CONSTS = 0x11,
	OP_DUP = 0x12,
	OP_DROP = 0x13,
	OP_AND = 0x1a,
	OP_MINUS = 0x1c,
	OP_MUL = 0x1e,
	OP_OR = 0x21,
	OP_PLUS = 0x22,
	OP_PLUS_UCONST = 0x23,
	OP_SHL = 0x24,
	OP_SHR = 0x25,
	OP_GE = 0x2a,
	OP_LIT0 = 0x30,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
};

enum {
	MAX_BYTES = 128,
	MAX_DEPTH = 8,
};

struct machine {
	struct reader code;
	uintptr_t stack[MAX_DEPTH];
	unsigned depth;
};

static void push(struct machine *machine, uintptr_t value)
{
	if (machine->depth == MAX_DEPTH)
		machine->code.failed = true;
	else
		machine->stack[machine->depth++] = value;
}

static uintptr_t pop(struct machine *machine)
{
	if (machine->depth > 0)
		return machine->stack[--machine->depth];
	machine->code.failed = true;
	return 0;
}

static uintptr_t combine(struct machine *machine, uint8_t operation)
{
	uintptr_t right = pop(machine), left = pop(machine);

	switch (operation) {
	case OP_AND:
		return left & right;
	case OP_MINUS:
		return left - right;
	case OP_MUL:
		return left * right;
	case OP_OR:
		return left | right;
	case OP_PLUS:
		return left + right;
	case OP_SHL:
		return right < 64 ? left << right : 0;
	case OP_SHR:
		return right < 64 ? left >> right : 0;
	case OP_GE:
		return (intptr_t)left >= (intptr_t)right;
	default:
		machine->code.failed = true;
		return 0;
	}
}

static void execute(struct machine *machine, const struct native_cursor *cursor,
		    const struct frame *frame)
{
	struct reader *code = &machine->code;
	uint8_t operation = reader_byte(code);
	uintptr_t value = 0;

	if (operation >= OP_LIT0 && operation <= OP_LIT31) {
		value = operation - OP_LIT0;
	} else if (operation >= OP_BREG0 && operation <= OP_BREG31) {
		code->failed |= !row_read_register(cursor, frame, operation - OP_BREG0, &value);
		value += (uintptr_t)reader_sleb(code);
	} else if (operation >= OP_CONST1U && operation <= OP_CONST8S) {
		unsigned size = 1U << (operation - OP_CONST1U) / 2;

		value = operation % 2 ? (uintptr_t)reader_signed(code, size)
				      : reader_unsigned(code, size);
	} else if (operation == OP_CONSTU) {
		value = reader_uleb(code);
	} else if (operation == OP_CONSTS) {
		value = (uintptr_t)reader_sleb(code);
	} else if (operation == OP_PLUS_UCONST) {
		value = reader_uleb(code);
		value += pop(machine);
	} else if (operation == OP_DEREF) {
		uintptr_t address = pop(machine);

		code->failed |= !address || !guard_load(cursor->guard, address, &value);
	} else if (operation == OP_DUP) {
		value = pop(machine);
		push(machine, value);
	} else if (operation == OP_DROP) {
		pop(machine);
		return;
	} else {
		value = combine(machine, operation);
	}
	push(machine, value);
}

bool expression_evaluate(const struct native_cursor *cursor, const struct frame *frame,
			 uintptr_t block, uintptr_t initial, uintptr_t *result)
{
	struct machine machine = { .code = reader_at(cursor->guard, block, MAX_BYTES) };
	uint64_t size = reader_uleb(&machine.code);

	if (size > machine.code.end - machine.code.at)
		return false;
	machine.code.end = machine.code.at + size;
	push(&machine, initial);
	while (reader_has_more(&machine.code))
		execute(&machine, cursor, frame);
	*result = pop(&machine);
	return !machine.code.failed;
}
