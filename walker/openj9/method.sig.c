#include "walker/openj9/method.h"

#include "platform/base/hash.h"

enum {
	POOL_TAGS = 15,
	MAX_TEXT = 1024,
	WORD = sizeof(uint32_t),
};

/* ROM structures refer to each other by 32-bit distances. */
static uintptr_t follow(struct guard *guard, uintptr_t link)
{
	int32_t distance = (int32_t)peek_u32(guard, link);

	return distance ? link + (uintptr_t)(intptr_t)distance : 0;
}

/* A J9UTF8 is its size in two bytes, and then its text. */
static uint16_t text_size(struct guard *guard, uintptr_t text)
{
	uint16_t size = text ? peek_u16(guard, text) : 0;

	return size < MAX_TEXT ? size : MAX_TEXT;
}

static uint64_t hash_text(struct guard *guard, uint64_t hash, uintptr_t text)
{
	uintptr_t end = text + sizeof(uint16_t) + text_size(guard, text);

	/* By aligned words, whose ends are the class's too. */
	for (uintptr_t at = text & ~(uintptr_t)7; at < end; at += sizeof(at))
		hash = hash_word(hash, peek(guard, at));
	return hash;
}

uintptr_t openj9_class_of(struct guard *guard, uintptr_t method)
{
	uintptr_t pool = peek(guard, method + openj9.method_pool) & ~(uintptr_t)POOL_TAGS;
	uintptr_t class = pool ? peek(guard, pool + openj9.pool_class) : 0;
	uintptr_t place = class ? method - peek(guard, class + openj9.class_methods) : UINTPTR_MAX;

	return place <= (uintptr_t)UINT16_MAX * openj9.method_size &&
			       place % openj9.method_size == 0
		       ? class
		       : 0;
}

static bool is_hidden_class(struct guard *guard, uintptr_t class)
{
	return peek_u32(guard, peek(guard, class + openj9.class_rom) + openj9.rom_class_modifiers) &
	       (openj9.is_anonymous_class | openj9.is_hidden_class);
}

static bool class_lasts(struct guard *guard, uintptr_t class)
{
	uintptr_t loader = class ? peek(guard, class + openj9.class_loader) : 0;

	return loader && !is_hidden_class(guard, class) &&
	       (loader == peek(guard, openj9.vm + openj9.vm_boot_loader) ||
		loader == peek(guard, openj9.vm + openj9.vm_platform_loader) ||
		loader == peek(guard, openj9.vm + openj9.vm_application_loader));
}

bool openj9_method_lasts(struct guard *guard, uintptr_t method)
{
	return class_lasts(guard, openj9_class_of(guard, method));
}

bool openj9_method_print_of(struct guard *guard, uintptr_t method, struct method_print *print)
{
	uintptr_t class = openj9_class_of(guard, method);

	if (!class)
		return false;

	uintptr_t rom = openj9_rom_method(guard, method);

	*print = (struct method_print){
		.method = method,
		.constant_part = rom,
		.holder = class,
		.name = follow(guard, rom + openj9.rom_names),
		.class_name = follow(guard,
				     peek(guard, class + openj9.class_rom) + openj9.rom_class_name),
		.code_size = peek_u16(guard, rom + openj9.rom_code_size),
	};
	if (!text_size(guard, print->name) || !text_size(guard, print->class_name))
		return false;
	print->name_hashes = hash_text(guard, hash_text(guard, 0, print->name), print->class_name);
	return true;
}

bool openj9_method_print_holds(struct guard *guard, const struct method_print *print)
{
	struct method_print now;

	if (openj9_rom_method(guard, print->method) != print->constant_part)
		return false;
	return print->lasting || (openj9_method_print_of(guard, print->method, &now) &&
				  now.name_hashes == print->name_hashes &&
				  now.holder == print->holder && now.code_size == print->code_size);
}

static uintptr_t aligned(uintptr_t address)
{
	return (address + WORD - 1) & ~(uintptr_t)(WORD - 1);
}

/* What a method has of the optional parts follows its bytecodes, in this order. */
static uintptr_t find_debug_info(struct guard *guard, uintptr_t rom, uint32_t *extended)
{
	uint32_t modifiers = openj9_modifiers(guard, rom);
	uintptr_t at = aligned(rom + openj9.rom_size + openj9_code_size(guard, rom));

	*extended = modifiers & openj9.has_extended_modifiers ? peek_u32(guard, at) : 0;
	at += modifiers & openj9.has_extended_modifiers ? WORD : 0;
	at += modifiers & openj9.has_generic_signature ? WORD : 0;
	if (modifiers & openj9.has_exceptions)
		at += WORD + peek_u16(guard, at) * openj9.handler_size +
		      peek_u16(guard, at + 2) * (uintptr_t)WORD;

	int annotations = !!(modifiers & openj9.has_annotations) +
			  !!(modifiers & openj9.has_parameter_annotations) +
			  !!(modifiers & openj9.has_default_annotation) +
			  !!(*extended & openj9.has_type_annotations) +
			  !!(*extended & openj9.has_code_annotations);

	while (annotations-- > 0)
		at = aligned(at + WORD + peek_u32(guard, at));
	if (!(modifiers & openj9.has_debug_info))
		return 0;
	/* It is either here, or elsewhere in the class. */
	return peek_u32(guard, at) & 1 ? at : follow(guard, at);
}

/* Returns the size. A count and a size that are small share a word. */
static uint32_t find_lines(struct guard *guard, uintptr_t debug_info, uintptr_t *lines)
{
	uint32_t count = debug_info ? peek_u32(guard, debug_info + openj9.debug_lines) : 0;
	uint32_t size = count & 1 ? peek_u32(guard, debug_info + openj9.debug_size) : count >> 16;

	*lines = debug_info + openj9.debug_size + (count & 1) * (uintptr_t)WORD;
	return size <= UINT16_MAX ? size : 0;
}

/* It is the first of a class's optional parts. */
static uintptr_t source_file_of(struct guard *guard, uintptr_t class)
{
	uintptr_t rom = peek(guard, class + openj9.class_rom);

	return peek_u32(guard, rom + openj9.rom_class_options) & openj9.has_source_file
		       ? follow(guard, follow(guard, rom + openj9.rom_class_optional))
		       : 0;
}

bool openj9_method_copy_out(struct guard *guard, const struct method_print *print,
			    struct trace *trace)
{
	uintptr_t rom = print->constant_part, texts[METHOD_TEXTS] = {
		print->class_name,
		print->name,
		follow(guard, rom + openj9.rom_names + WORD),
		source_file_of(guard, print->holder),
	};
	uint32_t modifiers = openj9_modifiers(guard, rom), extended;
	struct method_source source = { .print = print, .native = modifiers & OPENJ9_NATIVE };

	source.lines_size =
		find_lines(guard, find_debug_info(guard, rom, &extended), &source.lines);
	source.hidden = modifiers & openj9.is_skipped || extended & openj9.is_mount_transition ||
			is_hidden_class(guard, print->holder);
	source.lasting = class_lasts(guard, print->holder);
	source.has_openj9_lines = true;
	for (unsigned i = 0; i < METHOD_TEXTS; i++) {
		source.texts[i] = texts[i] + sizeof(uint16_t);
		source.sizes[i] = text_size(guard, texts[i]);
	}
	return method_put_copy(guard, &source, trace);
}

uintptr_t openj9_method_id(struct guard *guard, uintptr_t method)
{
	uintptr_t class = openj9_class_of(guard, method);
	uintptr_t ids = class ? peek(guard, class + openj9.class_ids) : 0;

	return ids ? peek_slot(guard, ids,
			       (int)((method - peek(guard, class + openj9.class_methods)) /
				     openj9.method_size))
		   : 0;
}
