#include "walker/openj9/layout.h"

#include "platform/arch/emulate.h"
#include "platform/base/array.h"
#include "walker/hotspot/peek.h"
#include "walker/native/scan.h"
#include "walker/openj9/threads.h"

#include <errno.h>
#include <unistd.h>

enum {
	ENTRY_FRAME_WORDS = 512,
	LONGEST_CALL = 32, /* bytes from the interpreter's label to the return from its loop */
};

struct openj9 openj9;

int openj9_read_layout(struct ddr *ddr, struct error *error)
{
	/* The names are in one text, which needs no relocation in a host that is not OpenJ9. */
	static const struct {
		char structure[36], name[52];
		uint16_t at;
		bool is_needed;
	} rows[] = {
#define ROW(member, structure, name, is_needed)                                                    \
	{ structure, name, offsetof(struct openj9, member), is_needed },
#define NEED(...) ROW(__VA_ARGS__, true)
#define MAYBE(...) ROW(__VA_ARGS__, false)
#define EITHER(member, one, other, name) MAYBE(member, one, name) MAYBE(member, other, name)
#include "walker/openj9/layout.def"
	};

	for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
		uint64_t value;
		bool is_there = ddr_find(ddr, rows[i].structure,
					 *rows[i].name ? rows[i].name : NULL, &value);

		if (!is_there && rows[i].is_needed)
			return error_set(error, ENOTSUP, "this OpenJ9's j9ddr.dat lacks %s%s%s",
					 rows[i].structure, *rows[i].name ? "." : "", rows[i].name);
		if (is_there)
			*(uint32_t *)((char *)&openj9 + rows[i].at) = (uint32_t)value;
	}
	if (!openj9.loop_arg0 || !openj9.loop_literals)
		return error_set(error, ENOTSUP,
				 "this OpenJ9's j9ddr.dat does not describe its interpreter");
	if (!openj9.method_size || openj9.i2j_return_count > OPENJ9_MOST_I2J_RETURNS)
		return error_set(error, ENOTSUP, "this OpenJ9's j9ddr.dat is garbled");
	return 0;
}

/* That assembly has no unwind rules. So its way out is run on paper, over a stack in which each
 * word is its own address. */
static bool measure_entry_frame(struct guard *guard)
{
	uintptr_t stack[ENTRY_FRAME_WORDS] __attribute__((aligned(16))), callee;
	uintptr_t pc = openj9.interpreter + 1;

	while (pc < openj9.interpreter + LONGEST_CALL && !code_follows_call(guard, pc, &callee))
		pc++;

	for (size_t i = 0; i < ENTRY_FRAME_WORDS; i++)
		stack[i] = (uintptr_t)&stack[i];

	/* As if it had been interrupted there, so that the return address need not be a real one.
	 */
	saved_register registers[SAVED_REGISTERS] = { 0 };
	struct frame frame = { pc, (uintptr_t)stack, FRAME_UNKNOWN_FP, registers };

	if (!scan_step(&(struct native_cursor){ .guard = guard }, &frame, SCAN_NEAR))
		return false;
	openj9.entry_frame_size = (uint32_t)(frame.sp - (uintptr_t)stack);
	openj9.entry_saved_fp = (uint32_t)(frame.fp - (uintptr_t)stack);
	return openj9.entry_saved_fp < openj9.entry_frame_size;
}

int openj9_read_vm(uintptr_t thread, struct error *error)
{
	struct guard guard = { 0 };
	uintptr_t vm = peek(&guard, thread + openj9.thread_vm),
		  jit = peek(&guard, vm + openj9.vm_jit);
	uintptr_t os_thread = peek(&guard, thread + openj9.thread_os);
	uintptr_t slot = peek(&guard, peek(&guard, vm + openj9.vm_omr) + openj9.omr_thread_key) - 1;

	openj9.vm = vm;
	openj9.os_thread_key =
		peek_u32(&guard, peek(&guard, os_thread + openj9.os_library) + openj9.library_key);
	openj9.omr_thread_slot = (uint32_t)(openj9.os_slots + slot * sizeof(uintptr_t));
	openj9.call_in_pc = peek(&guard, vm + openj9.vm_call_in_pc);
	openj9.interpreter = peek(&guard, vm + openj9.vm_interpreter);
	openj9.interpreter_loop = peek(&guard, vm + openj9.vm_interpreter_loop);
	openj9.code_caches = jit ? peek(&guard, jit + openj9.jit_caches) : 0;
	for (uint32_t i = 0; jit && i < openj9.i2j_return_count; i++)
		openj9.i2j_returns[i] =
			peek_slot(&guard, peek(&guard, jit + openj9.jit_i2j_returns), (int)i);
	openj9.has_compressed_references =
		peek(&guard, thread + openj9.thread_has_compressed_references);
	if (openj9.has_compressed_references)
		openj9.reference_shift = peek_u8(&guard, vm + openj9.vm_reference_shift) & 7;
	if (openj9_tid_of(&guard, thread) != gettid() || openj9_current_thread(&guard) != thread)
		return error_set(error, ENOTSUP,
				 "this OpenJ9 is not laid out as its j9ddr.dat says");
	if (!measure_entry_frame(&guard))
		return error_set(error, ENOTSUP,
				 "this OpenJ9 enters its interpreter in an unknown way");
	return 0;
}
