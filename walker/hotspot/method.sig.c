#include "walker/hotspot/method.h"

#include "platform/base/hash.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"

enum {
	ACC_SYNCHRONIZED = 0x20,
	ACC_NATIVE = 0x100,
	HAS_LINE_TABLE = 1,
	LONG_LINE_ENTRY = 255,
	MAX_TEXT = 1024
};

static uintptr_t symbol_slot(struct guard *guard, uintptr_t pool, unsigned index)
{
	if (index == 0 || index >= peek_u32(guard, pool + hotspot.pool.length))
		return 0;
	return pool + hotspot.pool.slots + index * sizeof(uintptr_t);
}

static uint16_t symbol_size(struct guard *guard, uintptr_t symbol)
{
	return symbol ? peek_u16(guard, symbol + hotspot.symbol.length) : 0;
}

/* The VM's hash is random but only 16 bits, so add the end of the text, where names differ. */
static uint64_t hash_symbol(struct guard *guard, uint64_t hash, uintptr_t symbol)
{
	uint64_t size = symbol_size(guard, symbol);
	uintptr_t tail = peek(guard, symbol + hotspot.symbol.body + size - sizeof(tail));

	hash = hash_word(hash, size << 16 | peek_u16(guard, symbol + hotspot.symbol.hash));
	return hash_word(hash, size >= sizeof(tail) || size == 0 ? tail : tail >> 8 * (8 - size));
}

static uint64_t hash_names(struct guard *guard, const struct method_print *print)
{
	return hash_symbol(guard, hash_symbol(guard, 0, print->name), print->class_name);
}

bool method_print_of(struct guard *guard, uintptr_t method, struct method_print *print)
{
	uintptr_t constant_part = peek(guard, method + hotspot.method.constant_part);
	uintptr_t pool = peek(guard, constant_part + hotspot.method.pool);
	uintptr_t holder = peek(guard, pool + hotspot.pool.holder);

	/* Through the class's current pool: after redefinition old methods keep the old one. */
	if (method % 8 || !holder ||
	    peek(guard, peek(guard, holder + hotspot.pool.pool) + hotspot.pool.holder) != holder)
		return false;
	*print = (struct method_print){
		.method = method,
		.constant_part = constant_part,
		.pool = pool,
		.holder = holder,
		.class_name = peek(guard, holder + hotspot.pool.name),
		.code_size = peek_u16(guard, constant_part + hotspot.method.code_size),
		.name_index = peek_u16(guard, constant_part + hotspot.method.name_index),
		.signature_index = peek_u16(guard, constant_part + hotspot.method.signature_index),
	};
	print->name_slot = symbol_slot(guard, pool, print->name_index);
	print->name = peek(guard, print->name_slot);
	if (!symbol_size(guard, print->name) || !symbol_size(guard, print->class_name))
		return false;
	print->name_hashes = hash_names(guard, print);
	return true;
}

void method_print_prefetch(const struct method_print *print)
{
	__builtin_prefetch((void *)(print->constant_part + hotspot.method.pool));
	__builtin_prefetch((void *)(print->constant_part + hotspot.method.signature_index));
	__builtin_prefetch((void *)(print->pool + hotspot.pool.holder));
	if (print->lasting)
		return;
	__builtin_prefetch((void *)(print->holder + hotspot.pool.name));
	__builtin_prefetch((void *)print->name_slot);
	__builtin_prefetch((void *)print->name);
	__builtin_prefetch((void *)print->class_name);
	__builtin_prefetch((void *)(print->class_name + 56));
}

static bool names_hold(struct guard *guard, const struct method_print *print)
{
	return peek(guard, print->holder + hotspot.pool.name) == print->class_name &&
	       peek(guard, print->name_slot) == print->name &&
	       hash_names(guard, print) == print->name_hashes;
}

bool method_print_holds(struct guard *guard, const struct method_print *print)
{
	uintptr_t part = print->constant_part;

	method_print_prefetch(print);
	return peek(guard, print->method + hotspot.method.constant_part) == part &&
	       peek(guard, part + hotspot.method.pool) == print->pool &&
	       peek_u16(guard, part + hotspot.method.code_size) == print->code_size &&
	       peek_u16(guard, part + hotspot.method.name_index) == print->name_index &&
	       peek_u16(guard, part + hotspot.method.signature_index) == print->signature_index &&
	       peek(guard, print->pool + hotspot.pool.holder) == print->holder &&
	       (print->lasting || names_hold(guard, print));
}

static uintptr_t source_file_of(struct guard *guard, const struct method_print *print)
{
	uintptr_t pool = peek(guard, print->holder + hotspot.pool.pool);
	uintptr_t index = hotspot.pool.source_file >= 0
				  ? pool + hotspot.pool.source_file
				  : print->holder + hotspot.pool.holder_source_file;

	return peek(guard, symbol_slot(guard, pool, peek_u16(guard, index)));
}

static uint32_t line_table_size(struct guard *guard, uintptr_t start)
{
	struct peek_stream stream = { guard, start, hotspot.blob.varint_bias };
	unsigned entry;

	for (unsigned i = 0; i <= UINT16_MAX && (entry = peek_u8(guard, stream.at)) != 0; i++) {
		stream.at++;
		if (entry == LONG_LINE_ENTRY) {
			peek_varint(&stream);
			peek_varint(&stream);
		}
	}
	return (uint32_t)(stream.at - start);
}

static bool is_hidden(struct guard *guard, const struct method_print *print)
{
	uintptr_t flags = hotspot.method.hidden_flags >= 0
				  ? print->method + hotspot.method.hidden_flags
				  : print->constant_part + hotspot.method.flags;

	return peek_u32(guard, flags) & hotspot.method.hidden_mask;
}

/* True for the classes of the boot loader and of the system loader's line, but for hidden ones. */
static bool class_lasts(struct guard *guard, uintptr_t class)
{
	uintptr_t data = peek(guard, class + hotspot.loader.data);
	uintptr_t slot = data + hotspot.loader.object;
	uint64_t epoch = heap_epoch();

	if (!hotspot_reached(HOTSPOT_THREADS) || !data || hotspot.loader.is_for_one_class < 0 ||
	    peek_u8(guard, data + hotspot.loader.is_for_one_class))
		return false;
	if (!peek(guard, slot))
		return true;

	uintptr_t loader = heap_root(guard, peek(guard, slot));

	for (unsigned i = 0; loader > HEAP_STALE && i < HOTSPOT_MAX_LASTING_LOADERS; i++)
		if (loader == heap_root(guard, hotspot.loader.lasting[i]))
			return heap_unmoved(epoch);
	return false;
}

bool method_put_copy(struct guard *guard, const struct method_source *source, struct trace *trace)
{
	const uint16_t *sizes = source->sizes;
	size_t total = sizeof(struct method_copy) + source->lines_size + sizes[0] + sizes[1] +
		       sizes[2] + sizes[3];
	uint64_t *item = trace_reserve(trace, 1 + trace_words_for(total));

	if (!item)
		return false;

	struct method_copy *copy = (struct method_copy *)(item + 1);
	char *out = copy->bytes;
	bool whole = true;

	*item = trace_word(TRACE_NEW_METHOD, trace_words_for(total));
	*copy = (struct method_copy){
		.print = *source->print,
		.class_size = sizes[0],
		.name_size = sizes[1],
		.signature_size = sizes[2],
		.file_size = sizes[3],
		.lines_size = source->lines_size,
		.native = source->native,
		.hidden = source->hidden,
		.has_openj9_lines = source->has_openj9_lines,
	};
	copy->print.lasting = source->lasting;
	for (unsigned i = 0; i < METHOD_TEXTS; out += sizes[i++])
		whole &= guard_copy(guard, out, source->texts[i], sizes[i]);
	if (whole && guard_copy(guard, out, source->lines, source->lines_size))
		return true;
	trace->at = item;
	return false;
}

bool method_copy_out(struct guard *guard, const struct method_print *print, struct trace *trace)
{
	struct method_source source = {
		.print = print,
		.texts = { print->class_name, print->name,
			   peek(guard, symbol_slot(guard, print->pool, print->signature_index)),
			   source_file_of(guard, print) },
		.lines = print->constant_part + hotspot.method.bytecodes + print->code_size,
		.native = peek_u16(guard, print->method + hotspot.method.access_flags) & ACC_NATIVE,
		.hidden = is_hidden(guard, print),
		.lasting = class_lasts(guard, print->holder),
	};

	if (peek_u8(guard, print->constant_part + hotspot.method.flags) & HAS_LINE_TABLE)
		source.lines_size = line_table_size(guard, source.lines);
	for (unsigned i = 0; i < METHOD_TEXTS; i++) {
		uint16_t size = symbol_size(guard, source.texts[i]);

		source.sizes[i] = size < MAX_TEXT ? size : MAX_TEXT;
		source.texts[i] += hotspot.symbol.body;
	}
	return method_put_copy(guard, &source, trace);
}

bool method_is_named(struct guard *guard, uintptr_t method, const char *name)
{
	struct method_print print;
	unsigned i = 0;

	if (!method_print_of(guard, method, &print))
		return false;
	while (name[i] && peek_u8(guard, print.name + hotspot.symbol.body + i) == (uint8_t)name[i])
		i++;
	return !name[i] && i == symbol_size(guard, print.name);
}

bool method_is_synchronized(struct guard *guard, uintptr_t method)
{
	return peek_u16(guard, method + hotspot.method.access_flags) & ACC_SYNCHRONIZED;
}

uint8_t method_bytecode_at(struct guard *guard, uintptr_t method, int bci)
{
	uintptr_t part = peek(guard, method + hotspot.method.constant_part);

	return bci < 0 ? 0 : peek_u8(guard, part + hotspot.method.bytecodes + bci);
}

bool method_invokes_at(struct guard *guard, uintptr_t method, int bci)
{
	enum {
		INVOKEVIRTUAL = 182,
		INVOKEDYNAMIC = 186,
		REWRITTEN_INVOKEHANDLE = 233
	};
	unsigned bytecode = method_bytecode_at(guard, method, bci);

	return (bytecode >= INVOKEVIRTUAL && bytecode <= INVOKEDYNAMIC) ||
	       bytecode == REWRITTEN_INVOKEHANDLE;
}

int method_bci_of(struct guard *guard, uintptr_t method, uintptr_t bcp)
{
	uintptr_t part = peek(guard, method + hotspot.method.constant_part);
	uintptr_t bci = bcp - (part + hotspot.method.bytecodes);

	return bci < peek_u16(guard, part + hotspot.method.code_size) ? (int)bci : -1;
}
