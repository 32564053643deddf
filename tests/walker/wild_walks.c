/* An agent that feeds the walker random registers, corrupted stacks and corrupted layouts inside a
 * live JVM. Every walk must end, and none may fault. */
#include "jvm/jvm.h"
#include "platform/base/array.h"
#include "walker/hotspot/layout.h"
#include "walker/native.h"
#include "walker/native/libunwind.h"
#include "walker/tables.h"
#include "walker/walk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
	STACK_WORDS = 2048,
	TRACE_WORDS = 16384,
	PAGE = 4096
};

static uint64_t words[TRACE_WORDS];
static uintptr_t real[STACK_WORDS];
static unsigned seed;

static uintptr_t random_in(uintptr_t start, uintptr_t size)
{
	return start + ((uintptr_t)rand_r(&seed) << 31 | (unsigned)rand_r(&seed)) % size;
}

/* Values that get past the first checks do the most harm. */
static uintptr_t plausible(const uintptr_t *stack)
{
	const struct code_heap *heap = &hotspot.heaps[random_in(0, hotspot.heap_count)];
	const uintptr_t choices[] = {
		real[random_in(0, STACK_WORDS)],
		real[random_in(0, STACK_WORDS)] + random_in(0, 64),
		(uintptr_t)&stack[random_in(0, STACK_WORDS)],
		random_in(heap->memory.start, 1 << 20),
		random_in(hotspot.interpreter.start,
			  hotspot.interpreter.end - hotspot.interpreter.start),
		random_in(hotspot.libjvm.start, hotspot.libjvm.end - hotspot.libjvm.start),
		hotspot.call_stub_return,
		hotspot.return_barrier,
		random_in(0, UINT64_C(1) << 47),
		random_in(0, 64),
	};

	return choices[random_in(0, ARRAY_COUNT(choices))];
}

static void corrupt_layout(void)
{
	int *const fields[] = {
		&hotspot.blob.size,
		&hotspot.blob.frame_size,
		&hotspot.nmethod.method,
		&hotspot.nmethod.pc_descs.offset,
		&hotspot.nmethod.scopes.offset,
		&hotspot.nmethod.original_pc,
		&hotspot.nmethod.metadata.offset,
		&hotspot.method.constant_part,
		&hotspot.method.code_size,
		&hotspot.method.bytecodes,
		&hotspot.pool.slots,
		&hotspot.symbol.length,
		&hotspot.thread.anchor,
		&hotspot.thread.deopt_array,
		&hotspot.thread.object,
		&hotspot.heap.thread_name,
		&hotspot.heap.array_length,
		&hotspot.bcp_slot,
	};

	*fields[random_in(0, ARRAY_COUNT(fields))] = (int)random_in(0, 64) * 4;
}

static void fill(uintptr_t *stack, uintptr_t real_start)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = real[i] - real_start < sizeof(real)
				   ? real[i] - real_start + (uintptr_t)stack
				   : real[i];
	for (size_t flips = random_in(0, 200); flips > 0; flips--)
		stack[random_in(0, STACK_WORDS)] = plausible(stack);
}

/* Returns how many walks got through more than a few frames. */
JNIEXPORT jint JNICALL Java_WildWalks_walk(JNIEnv *jni, jclass class, jint first_seed, jint walks)
{
	/* Ends at a page that faults. */
	uintptr_t *stack = mmap(NULL, sizeof(real) + PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const uintptr_t *here = __builtin_frame_address(0);
	struct hotspot_layout sound;
	jint long_walks = 0;

	(void)jni;
	(void)class;
	if (stack == MAP_FAILED || mprotect(stack + STACK_WORDS, PAGE, PROT_NONE) != 0)
		return -1;
	seed = (unsigned)first_seed;
	memcpy(real, here, sizeof(real));
	memcpy(&sound, &hotspot, sizeof(sound));
	for (jint i = 0; i < walks; i++) {
		struct trace trace = { .at = words, .end = words + TRACE_WORDS };
		size_t top = random_in(1, STACK_WORDS - 1);
		ucontext_t context = { 0 };
		saved_register *registers = context_registers(&context);

		if (i % 16 == 0)
			fill(stack, (uintptr_t)here);
		for (size_t r = 0; r < SAVED_REGISTERS; r++)
			registers[r] = (saved_register)plausible(stack);
		if (i % 4 != 0)
			registers[SAVED_SP] = (saved_register)&stack[top];
		if (i % 4 == 1)
			registers[SAVED_PC] = (saved_register)stack[top - 1];
		if (i % 3 == 0)
			corrupt_layout();
		if (i % 7 == 0)
			sigaddset(&context.uc_sigmask, SIGSEGV);
		walk_interrupted(&context, 2048, &trace);
		memcpy(&hotspot, &sound, sizeof(sound));
		long_walks += trace.at - words > 64;
	}
	munmap(stack, sizeof(real) + PAGE);
	return long_walks;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	static struct walker_tables tables;
	struct error error;

	(void)options;
	(void)reserved;
	walker_tables_use(&tables, NULL);
	return libunwind_load() && native_start() == 0 && jvm_connect(vm, false, &error) == 0
		       ? JNI_OK
		       : JNI_ERR;
}
