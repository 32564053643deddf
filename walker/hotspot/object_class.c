#include "walker/hotspot/object_class.h"

#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

enum {
	KLASS_OFFSET = 8,
	COMPACT_KLASS_SHIFT = 42,
	MAX_FIELDS = 256,
	MAX_FIELD_NAME = 32,
	/* Of a field's flags. Each of the others adds a number to its record. */
	FIELD_IS_INJECTED = 1 << 1,
	FIELD_OPTIONS = 1 << 0 | 1 << 2 | 1 << 4,
};

static struct {
	uintptr_t narrow_base;
	unsigned narrow_shift;
	int parent;
} classes;

void object_class_prepare(void)
{
	struct guard guard = { 0 };

	classes.parent = vmstructs_offset("Klass::_super");
	classes.narrow_base =
		peek(&guard, vmstructs_address("CompressedKlassPointers::_base "
					       "CompressedKlassPointers::_narrow_klass._base "
					       "Universe::_narrow_klass._base"));
	classes.narrow_shift =
		peek_u32(&guard, vmstructs_address("CompressedKlassPointers::_shift "
						   "CompressedKlassPointers::_narrow_klass._shift "
						   "Universe::_narrow_klass._shift"));
}

/* An array's length follows the header, and so tells which kind that is. */
uintptr_t object_class_of(struct guard *guard, uintptr_t object)
{
	if (hotspot.heap.array_length == KLASS_OFFSET + (int)sizeof(uintptr_t))
		return peek(guard, object + KLASS_OFFSET);

	uintptr_t narrow = hotspot.heap.array_length == KLASS_OFFSET
				   ? peek(guard, object) >> COMPACT_KLASS_SHIFT
				   : peek_u32(guard, object + KLASS_OFFSET);

	return narrow ? classes.narrow_base + (narrow << classes.narrow_shift) : 0;
}

uintptr_t object_class_parent(struct guard *guard, uintptr_t klass)
{
	return peek(guard, klass + classes.parent);
}

/* Returns its length, which is zero on failure. */
static size_t copy_symbol(struct guard *guard, uintptr_t symbol, char *text, size_t size)
{
	size_t length = peek_u16(guard, symbol + hotspot.symbol.length);

	if (length >= size || !guard_copy(guard, text, symbol + hotspot.symbol.body, length))
		length = 0;
	text[length] = '\0';
	return length;
}

void object_class_signature(struct guard *guard, uintptr_t klass, char *signature, size_t size)
{
	size_t length =
		copy_symbol(guard, peek(guard, klass + hotspot.pool.name), signature + 1, size - 2);

	if (!length || signature[1] == '[') {
		memmove(signature, signature + 1, length + 1);
		return;
	}
	signature[0] = 'L';
	memcpy(signature + 1 + length, ";", sizeof(";"));
}

/* The stream has the counts of declared and injected fields. Each then has its name, signature,
 * offset, access and flags. An injected one's name is among the VM's own symbols. */
int object_class_injected_field(struct guard *guard, uintptr_t klass, const char *name)
{
	int in_class = vmstructs_offset("InstanceKlass::_fieldinfo_stream");
	uintptr_t symbols = vmstructs_address("Symbol::_vm_symbols[0]");

	if (in_class < 0 || !symbols)
		return 0;

	/* An array of bytes starts with its length. */
	struct peek_stream stream = { guard, peek(guard, klass + in_class) + sizeof(int),
				      hotspot.blob.varint_bias };
	uint32_t count = peek_varint(&stream);

	count += peek_varint(&stream);
	for (uint32_t i = 0; i < count && i < MAX_FIELDS; i++) {
		uint32_t record[5];
		char found[MAX_FIELD_NAME];

		for (size_t part = 0; part < sizeof(record) / sizeof(*record); part++)
			record[part] = peek_varint(&stream);
		for (int left = __builtin_popcount(record[4] & FIELD_OPTIONS); left > 0; left--)
			peek_varint(&stream);
		if (record[4] & FIELD_IS_INJECTED &&
		    copy_symbol(guard, peek_slot(guard, symbols, (uint16_t)record[0]), found,
				sizeof(found)) &&
		    strcmp(found, name) == 0)
			return (uint16_t)record[2];
	}
	return 0;
}
