/* native.h - steps through frames of ELF code, by the rules in .eh_frame. */
#pragma once

#include "platform/arch/arch.h"
#include "platform/arch/guard.h"
#include "walker/trace.h"

enum native_step {
	NATIVE_STEPPED,	  /* recorded; the frame is now its caller's */
	NATIVE_ROOT,	  /* recorded; it has no caller */
	NATIVE_NO_RULE,	  /* recorded; nothing says where its caller is */
	NATIVE_BAD_STACK, /* recorded; the rule led outside readable memory, or not upwards */
	NATIVE_NOT_ELF,	  /* not recorded: no loaded module holds the pc */
};

/* The indexes that the consumer has made for a module. Either may be NULL. */
struct own_indexes {
	struct cfi_index *eh_frame; /* for want of the linker's */
	struct cfi_index *_Atomic debug_frame;
};

/* Where a module is loaded. */
struct native_place {
	uintptr_t base;
	uint32_t size;
	uint32_t id;			   /* zero until the consumer has heard of the module */
	uint32_t eh_frame_hdr;		   /* from the base; zero if absent */
	const struct own_indexes *indexes; /* may be NULL */
	bool cacheable; /* the id pins down the code, so rules may be kept under it */
};

/* What one walk remembers from step to step. Start it zeroed. */
struct native_cursor {
	struct guard *guard; /* set by the walker */
	bool unclaimed; /* the same: it holds no ring claim, so steps must do without the tables */
	/* The last module seen of those that never unload, and of those that may. */
	struct native_place resident, unloadable;
	uint64_t unloadable_fingerprint;
	bool unloadable_described;
	/* Where the callee-saved registers are kept, or zero, for the frame whose sp is
	 * `saved_for`. */
	uintptr_t saved_at[COLUMN_FP], saved_for;
	/* Where an exception may be about to land; zero if none is. */
	uintptr_t landing_pc, landing_sp;
	uintptr_t prefetched_to; /* the rules of the frames below this sp are on their way */
};

/* Context: signal, holding a ring claim. Stepping out of a signal trampoline sets
 * frame->registers to those saved on the stack, known to be readable; other steps clear it.
 * `trace` may be NULL, to step without recording. */
enum native_step native_step(struct native_cursor *cursor, struct frame *frame,
			     struct trace *trace);

/* Context: as above, for code that a walk steps through by other means. */

/* Whether the frame has unwind rules, or is a signal's trampoline. */
bool native_has_rule(struct native_cursor *cursor, const struct frame *frame, struct trace *trace);
/* Only records a frame. False if no loaded module holds the pc. */
bool native_record(struct native_cursor *cursor, uintptr_t pc, struct trace *trace);

struct native_module {
	uint64_t id; /* never reused for other contents */
	const char *path, *build_id;
	uint64_t start, limit, file_offset; /* the executable mapping, as pprof wants it */
};

struct native_frame {
	const struct native_module *module; /* valid until native_maintain; NULL if unknown */
	uint64_t address; /* within module->start and limit; inside the call, for a caller */
};

/* Context: any. Promises that what is loaded from these paths is never unloaded, as a running JVM
 * is not. Walks then need not check it. NULL ends the list, which is kept. */
void native_assume_resident(const char *const *paths);

/* The rest: Context: the consumer, which is the only writer of the tables. */

/* Quick: tables are built later, as samples ask for them. */
int native_start(void);
/* Reads the symbols of the object at an address now, not when they are first needed. It must never
 * be unloaded. */
void native_read_ahead(uintptr_t address);
/* Reads one TRACE_NATIVE or TRACE_NATIVE_NOTE item and returns how many words it took.
 * `*is_frame` says whether `frame` was set: a TRACE_NATIVE item is one word and always a frame, and
 * a note is one if it stands for a frame in a module that had no id yet. */
size_t native_read(const uint64_t *words, size_t count, struct native_frame *frame, bool *is_frame);
/* Does a few milliseconds of table building and retiring, and closes the file that names were last
 * read from. True if there is more to do. */
bool native_maintain(void);
const struct native_module *native_main_module(void);

struct native_symbol {
	char name[1024];	/* demangled, without parameters; "libfoo.so+0x1a2b" if stripped */
	char system_name[1024]; /* as in the symbol table */
};

/* The address at which the frame's function starts, or else the frame's own. Frames of one module
 * that get the same answer have the same name. It reads no name. */
uint64_t native_function_start(const struct native_frame *frame);
void native_symbolize(const struct native_frame *frame, struct native_symbol *symbol);
/* False if the kernel hides its symbols. */
bool native_symbolize_kernel(uint64_t address, struct native_symbol *symbol);
