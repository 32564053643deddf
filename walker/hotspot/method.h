/* method.h - reads a VM method, while a stack keeps it alive. Context: signal. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/trace.h"

/* Tells a method from any later one at the same address. Classes that are loaded after others were
 * unloaded land on the very same addresses, so the names' own hashes are part of it. */
struct method_print {
	uintptr_t method, constant_part, pool, holder;
	uintptr_t name_slot, name, class_name;
	uint64_t name_hashes;
	uint16_t code_size, name_index, signature_index;
	bool lasting; /* its class is never unloaded, so the names need no checking */
};

/* All that a profile needs of a method. Texts and line table follow it, in this order. */
struct method_copy {
	struct method_print print;
	uint16_t class_size, name_size, signature_size, file_size;
	uint32_t lines_size;
	bool native, hidden;
	bool has_openj9_lines; /* and not HotSpot's */
	char bytes[];
};

enum {
	METHOD_TEXTS = 4
};

/* Where a VM has the parts of such a copy. */
struct method_source {
	const struct method_print *print;
	uintptr_t texts[METHOD_TEXTS], lines;
	uint32_t lines_size;
	uint16_t sizes[METHOD_TEXTS];
	bool native, hidden, lasting, has_openj9_lines;
};

/* Appends a TRACE_NEW_METHOD item, or nothing. */
bool method_put_copy(struct guard *guard, const struct method_source *source, struct trace *trace);

/* False unless the address holds a method whose class points back at it. */
bool method_print_of(struct guard *guard, uintptr_t method, struct method_print *print);
/* True if the method at that address is still the one that was printed. */
bool method_print_holds(struct guard *guard, const struct method_print *print);
/* The print knows every address that is checked, so the misses need not wait for each other. */
void method_print_prefetch(const struct method_print *print);
/* As method_put_copy. */
bool method_copy_out(struct guard *guard, const struct method_print *print, struct trace *trace);

bool method_is_named(struct guard *guard, uintptr_t method, const char *name);
bool method_is_synchronized(struct guard *guard, uintptr_t method);
/* Zero, a nop, for the method's entry. */
uint8_t method_bytecode_at(struct guard *guard, uintptr_t method, int bci);
bool method_invokes_at(struct guard *guard, uintptr_t method, int bci);
/* -1 if the pointer is outside the method's bytecodes. */
int method_bci_of(struct guard *guard, uintptr_t method, uintptr_t bcp);
