#include "walker/native/cfi.h"

#include "walker/native/reader.h"

/* DWARF 5, section 7.24. The last three keep an operand in their low six bits. */
enum instruction {
	CFA_NOP = 0x00,
	CFA_SET_LOC = 0x01,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_EXTENDED_SF = 0x11,
	CFA_DEF_CFA_SF = 0x12,
	CFA_DEF_CFA_OFFSET_SF = 0x13,
	CFA_VAL_OFFSET = 0x14,
	CFA_VAL_OFFSET_SF = 0x15,
	CFA_VAL_EXPRESSION = 0x16,
	/* AArch64's, for signed return addresses. We take the signature off every one. */
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

/* Pointer encodings, from the LSB's chapter on exception frames. */
enum encoding {
	ENCODED_WORD = 0x00,
	ENCODED_ULEB = 0x01,
	ENCODED_SIZE = 0x07, /* 2, 3 and 4 mean 2, 4 and 8 bytes */
	ENCODED_SIGNED = 0x08,
	ENCODED_FORMAT = 0x0f,
	ENCODED_PC_RELATIVE = 0x10,
	ENCODED_BASE = 0x70,
};

enum {
	MAX_ENTRY_BYTES = 1 << 18,
	MAX_REMEMBERED = 3,
};

struct decoder {
	struct reader code;
	struct row *row;
	/* From the CIE. */
	uint64_t code_unit, data_unit;
	uint8_t address_encoding;
	bool has_augmentation_data;
	struct saved initial[COLUMN_COUNT];
	unsigned depth;
	struct row_state remembered[MAX_REMEMBERED];
};

/* The address of the last entry at or before `pc`, or zero. */
static uintptr_t search_index(struct guard *guard, uintptr_t header, uintptr_t origin, uintptr_t pc)
{
	uintptr_t format, count, entry, first = header + sizeof(struct cfi_index);

	if (!guard_load(guard, header, &format) || (uint32_t)format != CFI_INDEX_FORMAT ||
	    !guard_load(guard, header + offsetof(struct cfi_index, eh_frame), &count))
		return 0;

	uintptr_t found = 0;

	for (count >>= 32; count > 0;) {
		uintptr_t middle = first + count / 2 * sizeof(struct cfi_index_entry);

		/* The next two probes are among these, which can load side by side. */
		for (uintptr_t eighth = 1; eighth < 8 && count > 8; eighth++)
			__builtin_prefetch(
				(void *)(first +
					 count * eighth / 8 * sizeof(struct cfi_index_entry)));
		if (!guard_load(guard, middle, &entry))
			return 0;
		if (origin + (uintptr_t)(int32_t)entry <= pc) {
			found = middle;
			first = middle + sizeof(struct cfi_index_entry);
			count--;
		}
		count /= 2;
	}
	return found;
}

static uintptr_t read_pointer(struct reader *code, uint8_t encoding)
{
	uintptr_t base = (encoding & ENCODED_BASE) == ENCODED_PC_RELATIVE ? code->at : 0;
	unsigned format = encoding & ENCODED_SIZE;
	unsigned size = format == ENCODED_WORD ? 8 : 1U << (format - 1);

	if (size > 8 || (encoding & ENCODED_BASE) > ENCODED_PC_RELATIVE) {
		code->failed = true;
		return 0;
	}
	if (encoding & ENCODED_SIGNED)
		return base + (uintptr_t)(format == ENCODED_ULEB ? reader_sleb(code)
								 : reader_signed(code, size));
	return base + (format == ENCODED_ULEB ? reader_uleb(code) : reader_unsigned(code, size));
}

/* A CIE or an FDE, after its length. */
static struct reader open_entry(struct guard *guard, uintptr_t address)
{
	struct reader entry = reader_at(guard, address, sizeof(uint32_t));
	uint64_t size = reader_unsigned(&entry, sizeof(uint32_t));

	entry.end += size;
	entry.failed |= size > MAX_ENTRY_BYTES;
	return entry;
}

/* `letters` is the augmentation string after its z, the first in the lowest byte. */
static void read_augmentation_data(struct decoder *decoder, uint64_t letters)
{
	struct reader *code = &decoder->code;

	reader_uleb(code);
	for (; letters; letters >>= 8) {
		char letter = (char)letters;

		if (letter == 'R')
			decoder->address_encoding = reader_byte(code);
		else if (letter == 'P')
			read_pointer(code, reader_byte(code) & ENCODED_FORMAT);
		else if (letter == 'L')
			reader_byte(code);
		else if (letter == 'S')
			decoder->row->is_signal_frame = true;
		else if (letter != 'B' && letter != 'G') /* AArch64's key and tagged stacks */
			code->failed = true;
	}
}

static void read_cie_header(struct decoder *decoder)
{
	struct reader *code = &decoder->code;
	uint64_t id = reader_unsigned(code, 4), letters = 0, letter;
	uint8_t version = reader_byte(code);

	for (unsigned shift = 0; (letter = reader_byte(code)) && shift < 64; shift += 8)
		letters |= letter << shift;
	if (version == 4) /* the sizes of an address and a segment */
		reader_skip(code, 2);
	decoder->code_unit = reader_uleb(code);
	decoder->data_unit = (uint64_t)reader_sleb(code);
	decoder->address_encoding = ENCODED_WORD;
	decoder->has_augmentation_data = (char)letters == 'z';
	if (reader_uleb(code) != DWARF_RETURN || id != 0 ||
	    (version != 1 && version != 3 && version != 4) || letter)
		code->failed = true;
	if (decoder->has_augmentation_data)
		read_augmentation_data(decoder, letters >> 8);
	else if (letters)
		code->failed = true;
}

static int32_t narrow(struct decoder *decoder, uint64_t value)
{
	decoder->code.failed |= (int64_t)value != (int32_t)value;
	return (int32_t)value;
}

static int32_t read_offset(struct decoder *decoder, bool is_signed)
{
	struct reader *code = &decoder->code;
	uint64_t units = is_signed ? (uint64_t)reader_sleb(code) : reader_uleb(code);

	return narrow(decoder, units * decoder->data_unit);
}

static int32_t skip_expression(struct decoder *decoder)
{
	uintptr_t block = decoder->code.at;

	reader_skip(&decoder->code, reader_uleb(&decoder->code));
	return narrow(decoder, block - decoder->row->origin);
}

static void define_register(struct decoder *decoder, uint8_t instruction, uint64_t dwarf)
{
	enum column column = column_of(dwarf);
	struct saved saved = { .where = SAME_VALUE };

	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		saved.where = AT_CFA_OFFSET;
		saved.operand = read_offset(decoder, instruction == CFA_OFFSET_EXTENDED_SF);
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		saved.where = IS_CFA_OFFSET;
		saved.operand = read_offset(decoder, instruction == CFA_VAL_OFFSET_SF);
		break;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION:
		saved.where = instruction == CFA_EXPRESSION ? AT_EXPRESSION : IS_EXPRESSION;
		saved.operand = skip_expression(decoder);
		break;
	case CFA_REGISTER:
		saved.where = IN_REGISTER;
		saved.operand = narrow(decoder, reader_uleb(&decoder->code));
		break;
	case CFA_RESTORE_EXTENDED:
		if (column < COLUMN_COUNT)
			saved = decoder->initial[column];
		break;
	case CFA_UNDEFINED:
		saved.where = UNDEFINED;
		break;
	case CFA_SAME_VALUE:
		break;
	default:
		decoder->code.failed = true;
	}
	if (column < COLUMN_COUNT)
		decoder->row->state.saved[column] = saved;
	else if (dwarf == DWARF_EXCEPTION && saved.where == AT_CFA_OFFSET)
		decoder->row->lands_exceptions = true;
}

static void define_cfa(struct decoder *decoder, uint8_t instruction)
{
	struct row_state *state = &decoder->row->state;

	if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF) {
		state->cfa_register = (uint32_t)narrow(decoder, reader_uleb(&decoder->code));
		state->cfa_expression = 0;
	}
	if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
		state->cfa_offset = narrow(decoder, reader_uleb(&decoder->code));
	else if (instruction != CFA_DEF_CFA_REGISTER)
		state->cfa_offset = read_offset(decoder, true);
}

static void change_state(struct decoder *decoder, uint8_t instruction)
{
	struct reader *code = &decoder->code;
	struct row_state *state = &decoder->row->state;

	if (instruction >= CFA_RESTORE)
		define_register(decoder, CFA_RESTORE_EXTENDED, instruction - CFA_RESTORE);
	else if (instruction >= CFA_OFFSET)
		define_register(decoder, CFA_OFFSET_EXTENDED, instruction - CFA_OFFSET);
	else if ((instruction >= CFA_DEF_CFA && instruction <= CFA_DEF_CFA_OFFSET) ||
		 instruction == CFA_DEF_CFA_SF || instruction == CFA_DEF_CFA_OFFSET_SF)
		define_cfa(decoder, instruction);
	else if (instruction == CFA_DEF_CFA_EXPRESSION)
		state->cfa_expression = skip_expression(decoder);
	else if (instruction == CFA_REMEMBER_STATE && decoder->depth < MAX_REMEMBERED)
		decoder->remembered[decoder->depth++] = *state;
	else if (instruction == CFA_RESTORE_STATE && decoder->depth > 0)
		*state = decoder->remembered[--decoder->depth];
	else if (instruction == CFA_GNU_ARGS_SIZE)
		reader_uleb(code);
	else if (instruction != CFA_NOP && instruction != CFA_NEGATE_RA_STATE &&
		 instruction != CFA_NEGATE_RA_STATE_WITH_PC)
		define_register(decoder, instruction, reader_uleb(code));
}

/* Runs instructions until the row holds `pc`. */
static void run(struct decoder *decoder, uintptr_t pc)
{
	struct reader *code = &decoder->code;
	struct row *row = decoder->row;

	while (reader_has_more(code)) {
		uint8_t instruction = reader_byte(code);
		uintptr_t next = row->start;

		if (instruction >= CFA_ADVANCE_LOC && instruction < CFA_OFFSET)
			next += (instruction - CFA_ADVANCE_LOC) * decoder->code_unit;
		else if (instruction >= CFA_ADVANCE_LOC1 && instruction <= CFA_ADVANCE_LOC4)
			next += reader_unsigned(code, 1U << (instruction - CFA_ADVANCE_LOC1)) *
				decoder->code_unit;
		else if (instruction == CFA_SET_LOC)
			next = read_pointer(code, decoder->address_encoding);
		else
			change_state(decoder, instruction);
		if (next > pc) {
			row->end = next < row->end ? next : row->end;
			return;
		}
		code->failed |= next < row->start;
		row->start = next;
	}
}

static enum cfi_result decode_fde(struct guard *guard, uintptr_t pc, struct row *row)
{
	struct reader fde = open_entry(guard, row->origin);
	uintptr_t cie = fde.at;
	struct decoder decoder; /* not cleared: `remembered` is large, and seldom used */

	cie -= reader_unsigned(&fde, 4);
	decoder.code = open_entry(guard, cie);
	decoder.row = row;
	decoder.depth = 0;
	read_cie_header(&decoder);
	row->start = read_pointer(&fde, decoder.address_encoding);
	row->end = row->start + read_pointer(&fde, decoder.address_encoding & ENCODED_FORMAT);
	if (decoder.has_augmentation_data)
		reader_skip(&fde, reader_uleb(&fde));
	if (fde.failed || decoder.code.failed)
		return CFI_UNREADABLE;
	if (pc < row->start || pc >= row->end)
		return CFI_NOT_COVERED;

	/* The CIE's instructions, then the FDE's. */
	for (int part = 0; part < 2; part++) {
		for (enum column column = 0; column < COLUMN_COUNT; column++)
			decoder.initial[column] = row->state.saved[column];
		run(&decoder, pc);
		if (decoder.code.failed)
			return CFI_UNREADABLE;
		decoder.code = fde;
	}
	/* Those functions alone save that register along with every one that calls preserve. */
	for (enum column column = 0; column < COLUMN_FP; column++)
		row->lands_exceptions &= row->state.saved[column].where == AT_CFA_OFFSET;
	return CFI_FOUND;
}

/* An entry's function counts from one origin, and its FDE from the other. */
static enum cfi_result find_row(struct guard *guard, uintptr_t index, uintptr_t code_origin,
				uintptr_t fde_origin, uintptr_t pc, struct row *row)
{
	uintptr_t address = search_index(guard, index, code_origin, pc), entry;

	if (!address || !guard_load(guard, address, &entry))
		return CFI_NOT_COVERED;
	*row = (struct row){ .origin = fde_origin + (uintptr_t)((intptr_t)entry >> 32),
			     .function = code_origin + (uintptr_t)(int32_t)entry,
			     .index_entry = address,
			     .state.cfa_register = UINT32_MAX };
	return decode_fde(guard, pc, row);
}

enum cfi_result cfi_find_row_by(struct guard *guard, uintptr_t index, uintptr_t origin,
				uintptr_t pc, struct row *row)
{
	return find_row(guard, index, origin, origin, pc, row);
}

enum cfi_result cfi_find_debug_row(struct guard *guard, const struct cfi_index *index,
				   uintptr_t base, uintptr_t pc, struct row *row)
{
	enum cfi_result result =
		find_row(guard, (uintptr_t)index, 0, (uintptr_t)index, pc - base, row);

	if (result == CFI_FOUND) {
		row->function += base;
		row->index_entry = 0;
	}
	return result;
}
