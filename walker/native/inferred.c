/* The code is taken in order. Whatever has not been reached yet is a case of a switch, or else
 * starts a function. Those are guesses, and so is that a call returns. Each is followed along every
 * branch as far as the next calls, and kept only if the stack is balanced wherever it returns or
 * joins known code. */
#include "walker/native/inferred.h"

#include "platform/arch/effect.h"
#include "platform/base/array.h"
#include "platform/base/intern.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Each is in bytes below the CFA. */
struct shape {
	int32_t sp;
	int32_t fp;		     /* zero unless there is a frame pointer */
	int32_t saved[COLUMN_COUNT]; /* zero unless the register is saved */
	int32_t constant;	     /* as the last effect had it */
};

static const struct shape entry_shape = { .sp = ARCH_CALL_PUSHES,
					  .saved[COLUMN_RETURN] = ARCH_CALL_PUSHES };

enum {
	ENTRY = 1, /* the number of that shape */
	ANY_ALIGNMENT = -1,
	MAX_FRAME_BYTES = 1 << 30,
	MAX_STEPS_TO_TRAP = 4,
	MAX_STEPS_PER_BYTE = 16, /* so that any input takes linear time */
	MAX_LOCAL_JUMP = 128,	 /* bytes, forward and with no frame */
	/* Of a place. */
	STARTS_INSTRUCTION = 1 << 0, /* other than padding */
	IS_CALLED = 1 << 1,
	STARTS_FUNCTION = 1 << 2,
};

struct inference {
	const uint8_t *code;
	uint32_t size;
	/* For each byte. A shape's number is zero where no instruction is known to start. */
	uint16_t *shape_at;
	uint8_t *marks;
	struct intern shapes;
	size_t steps_left; /* each failed guess may go over the same code again */
	/* What has been reached since the last start of a function or case, in order. */
	uint32_t *reached;
	size_t reached_count, reached_capacity;
	int alignment;	    /* of the stack pointer at the current guess's calls */
	uint32_t function;  /* the current one */
	uint32_t body_end;  /* how far it is known to go */
	uint16_t at_switch; /* the shape at the function's latest jump through a register */
};

struct instruction {
	struct flow flow;
	uint8_t bytes[FLOW_WINDOW];
	uint32_t end, target;
};

static struct instruction decode(const struct inference *inference, uint32_t at)
{
	struct instruction next = { 0 };

	memcpy(next.bytes, inference->code + at, MIN(FLOW_WINDOW, inference->size - at));
	if (!flow_decode(next.bytes, &next.flow))
		next.flow = (struct flow){ .kind = FLOW_STOP, .length = 1 };
	next.end = at + next.flow.length;
	next.target = next.flow.is_direct ? next.end + (uint32_t)next.flow.distance : UINT32_MAX;
	return next;
}

/* Zero if there is no room. */
static uint16_t number_of(struct inference *inference, const struct shape *shape)
{
	return (uint16_t)(inference->shapes.count < UINT16_MAX
				  ? intern_add(&inference->shapes, shape, sizeof(*shape))
				  : intern_find(&inference->shapes, shape, sizeof(*shape)));
}

static const struct shape *shape_of(const struct inference *inference, uint16_t number)
{
	return intern_key(&inference->shapes, number);
}

/* False if no function would do that. */
static bool apply(struct shape *shape, const struct effect *effect)
{
	if ((effect->loses_sp || effect->sp_from_fp) && !shape->fp)
		return false;

	int64_t sp = (int64_t)(effect->sp_from_fp ? shape->fp : shape->sp) + effect->growth +
		     (int64_t)effect->growth_by_constant * shape->constant;

	if (llabs(sp) > MAX_FRAME_BYTES)
		return false;
	shape->sp = (int32_t)sp;
	if (effect->constant)
		shape->constant = effect->constant;
	for (unsigned i = 0; i < effect->save_count; i++) {
		enum column column = effect->saves[i].column;

		if (column < COLUMN_COUNT && !shape->saved[column])
			shape->saved[column] = shape->sp - effect->saves[i].offset;
		/* Another function's prologue, and not a spill. */
		else if (column == COLUMN_RETURN &&
			 (effect->growth || effect->saves[0].column == COLUMN_FP))
			return false;
	}
	if (effect->sets_fp && shape->sp - effect->fp_offset == shape->saved[COLUMN_FP])
		shape->fp = shape->saved[COLUMN_FP];
	if (effect->restores_fp)
		shape->fp = 0;
	for (enum column column = 0; !shape->fp && column < COLUMN_COUNT; column++)
		if (shape->saved[column] > shape->sp)
			shape->saved[column] = 0;
	return shape->fp || shape->sp >= entry_shape.sp;
}

static bool agree(const struct inference *inference, uint16_t first, uint16_t second)
{
	const struct shape *a = shape_of(inference, first), *b = shape_of(inference, second);

	return a->fp == b->fp && (a->fp || a->sp == b->sp);
}

static bool reach(struct inference *inference, uint32_t at, uint16_t shape)
{
	if (at >= inference->size || inference->marks[at] & IS_CALLED) {
		if (!agree(inference, shape, ENTRY))
			return false;
		/* A tail call. That function gets its own turn. */
		if (inference->reached_count > 0 || at >= inference->size)
			return true;
	}
	/* Its cold part comes before all functions, and has been taken for one. */
	if (inference->shape_at[at])
		return at < inference->function || agree(inference, shape, inference->shape_at[at]);
	if (!array_reserve(inference->reached, inference->reached_capacity,
			   inference->reached_count + 1))
		return false;
	inference->reached[inference->reached_count++] = at;
	inference->shape_at[at] = shape;
	return true;
}

static bool may_call(const struct inference *inference, const struct shape *shape)
{
	return shape->saved[COLUMN_RETURN] &&
	       (shape->fp || inference->alignment == ANY_ALIGNMENT ||
		shape->sp % ARCH_STACK_ALIGNMENT == inference->alignment);
}

static bool follow(struct inference *inference, uint32_t at)
{
	struct instruction next = decode(inference, at);
	uint16_t number = inference->shape_at[at];
	struct shape shape = *shape_of(inference, number);

	inference->steps_left--;
	switch (next.flow.kind) {
	case FLOW_CALL:
		return may_call(inference, &shape);
	case FLOW_RETURN:
		return agree(inference, number, ENTRY);
	case FLOW_STOP:
		return true;
	case FLOW_JUMP:
		/* A tail call, or the end of a cold part. What it leads to gets its own turn. */
		if (number == ENTRY && next.target - at > MAX_LOCAL_JUMP)
			return true;
		return !next.flow.is_direct || reach(inference, next.target, number);
	case FLOW_BRANCH:
		return reach(inference, next.target, number) && reach(inference, next.end, number);
	default:
		break;
	}

	struct effect effect = effect_of(next.bytes);

	if (!apply(&shape, &effect))
		return false;
	if (memcmp(&shape, shape_of(inference, number), sizeof(shape)) != 0)
		number = number_of(inference, &shape);
	return number && reach(inference, next.end, number);
}

/* A function keeps the stack aligned in the same way at all its calls. */
static bool guess(struct inference *inference, uint32_t at, uint16_t shape, bool is_function)
{
	size_t first = inference->reached_count;

	inference->alignment =
		is_function ? ANY_ALIGNMENT : shape_of(inference, shape)->sp % ARCH_STACK_ALIGNMENT;

	bool holds = reach(inference, at, shape);

	for (size_t i = first; holds && i < inference->reached_count; i++)
		holds = inference->steps_left > 0 && follow(inference, inference->reached[i]);
	while (!holds && inference->reached_count > first)
		inference->shape_at[inference->reached[--inference->reached_count]] = 0;
	return holds;
}

/* As __stack_chk_fail does, whose call ends many a function. */
static bool traps_at_once(const struct inference *inference, uint32_t at)
{
	for (unsigned i = 0; i < MAX_STEPS_TO_TRAP && at < inference->size; i++) {
		struct instruction next = decode(inference, at);

		if (next.flow.kind >= FLOW_CALL)
			return next.flow.kind == FLOW_STOP;
		at = next.end;
	}
	return false;
}

static bool explore(struct inference *inference, uint32_t at, uint16_t shape, bool is_function)
{
	inference->reached_count = 0;
	guess(inference, at, shape, is_function);
	for (size_t i = 0; i < inference->reached_count; i++) {
		struct instruction next = decode(inference, inference->reached[i]);

		shape = inference->shape_at[inference->reached[i]];
		if (!agree(inference, shape, ENTRY))
			inference->body_end = MAX(inference->body_end, next.end);
		if (next.flow.kind == FLOW_CALL && !traps_at_once(inference, next.target))
			guess(inference, next.end, shape, false);
		else if (next.flow.kind == FLOW_JUMP && !next.flow.is_direct &&
			 !agree(inference, shape, ENTRY))
			inference->at_switch = shape;
	}
	return inference->reached_count > 0;
}

static void mark_instructions(struct inference *inference)
{
	for (uint32_t at = 0; at < inference->size;) {
		struct instruction next = decode(inference, at);

		inference->marks[at] |= next.flow.kind == FLOW_PADDING ? 0 : STARTS_INSTRUCTION;
		if (next.flow.kind == FLOW_CALL && next.target < inference->size)
			inference->marks[next.target] |= IS_CALLED;
		at = next.end;
	}
}

static void find_shapes(struct inference *inference)
{
	for (uint32_t at = 0; at < inference->size; at++) {
		if (inference->shape_at[at] || !(inference->marks[at] & STARTS_INSTRUCTION) ||
		    (inference->at_switch && explore(inference, at, inference->at_switch, false)))
			continue;
		if (at < inference->body_end && !(inference->marks[at] & IS_CALLED))
			continue;
		inference->marks[at] |= STARTS_FUNCTION;
		inference->function = inference->body_end = at;
		inference->at_switch = 0;
		explore(inference, at, ENTRY, true);
	}
}

static bool rule_of(const struct shape *shape, struct rule *rule)
{
	struct row row = { .state = { .cfa_register = shape->fp ? DWARF_FP : DWARF_SP,
				      .cfa_offset = shape->fp ?: shape->sp } };

	for (enum column column = 0; column < COLUMN_COUNT; column++)
		if (shape->saved[column])
			row.state.saved[column] =
				(struct saved){ AT_CFA_OFFSET, -shape->saved[column] };
	return row_pack(&row, rule);
}

static bool list_rows(const struct inference *inference, struct inferred_table *table)
{
	size_t capacity = 0;
	uint32_t function = 0;
	int last = -1;

	for (uint32_t at = 0; at < inference->size; at++) {
		uint16_t shape = inference->shape_at[at];

		if (!shape && !(inference->marks[at] & STARTS_INSTRUCTION) && at > 0)
			continue;
		if (inference->marks[at] & STARTS_FUNCTION)
			function = at;
		else if (shape == last)
			continue;
		if (!array_reserve(table->rows, capacity, table->count + 1))
			return false;

		struct inferred_row *row = &table->rows[table->count++];

		*row = (struct inferred_row){ .start = at, .function = function };
		row->is_known = shape && rule_of(shape_of(inference, shape), &row->rule);
		last = shape;
	}
	return table->count > 0;
}

bool inferred_build(const uint8_t *code, size_t size, struct inferred_table *table)
{
	struct inference inference = { .code = code,
				       .size = (uint32_t)size,
				       .shape_at = calloc(size, sizeof(uint16_t)),
				       .marks = calloc(size, 1),
				       .steps_left = MAX_STEPS_PER_BYTE * size };
	bool is_built =
		inference.shape_at && inference.marks && number_of(&inference, &entry_shape);

	*table = (struct inferred_table){ .start = (uintptr_t)code, .size = size };
	if (is_built) {
		mark_instructions(&inference);
		find_shapes(&inference);
		is_built = list_rows(&inference, table);
	}
	if (!is_built)
		free(table->rows);
	free(inference.shape_at);
	free(inference.marks);
	intern_clear(&inference.shapes);
	free(inference.reached);
	return is_built;
}
