/* method.h - reads a J9Method and its ROM method, while a stack keeps them alive. Context: signal.
 */
#pragma once

#include "walker/hotspot/method.h"
#include "walker/hotspot/peek.h"
#include "walker/openj9/layout.h"

enum {
	OPENJ9_SYNCHRONIZED = 0x20,
	OPENJ9_NATIVE = 0x100,
};

/* The bytecodes follow it. */
static inline uintptr_t openj9_rom_method(struct guard *guard, uintptr_t method)
{
	return peek(guard, method + openj9.method_bytecodes) - openj9.rom_size;
}

static inline uint32_t openj9_modifiers(struct guard *guard, uintptr_t rom)
{
	return peek_u32(guard, rom + openj9.rom_modifiers);
}

static inline uint32_t openj9_code_size(struct guard *guard, uintptr_t rom)
{
	return peek_u16(guard, rom + openj9.rom_code_size) |
	       (uint32_t)peek_u8(guard, rom + openj9.rom_code_size_high) << 16;
}

/* Zero unless the address is that of one of its class's methods. */
uintptr_t openj9_class_of(struct guard *guard, uintptr_t method);

/* These three are as their namesakes for HotSpot. */
bool openj9_method_print_of(struct guard *guard, uintptr_t method, struct method_print *print);
bool openj9_method_print_holds(struct guard *guard, const struct method_print *print);
bool openj9_method_copy_out(struct guard *guard, const struct method_print *print,
			    struct trace *trace);

/* Whether its class is never unloaded. */
bool openj9_method_lasts(struct guard *guard, uintptr_t method);
/* Its jmethodID, if the VM has made one. */
uintptr_t openj9_method_id(struct guard *guard, uintptr_t method);
