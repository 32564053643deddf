#include "sampler/safepoints.h"

#include "platform/os/clock.h"
#include "platform/os/imports.h"
#include "walker/hotspot/heap_used.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/perf_data.h"
#include "walker/hotspot/vmstructs.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

/* As in "Executing safepoint VM operation: G1CollectFull (System.gc())". The VM's EventMark then
 * appends " done" to the same buffer, which is on the VM thread's stack. */
#define BEGINNING "Executing"
#define BEFORE_NAME "VM operation: "
#define ENDING " done"
#define REPORTS_FULL_HEAP "ReportJavaOutOfMemory"

enum {
	LINE_SIZE = 256,
	MOST_BYTES_TO_CALLER = 4096,
	OPERATIONS = 1024,
	/* Its safepointTime leaves out the time to reach them. */
	FIRST_JDK_WITH_TIMES_APART = 13,
};

/* Constant once `is_ready`. The VM's ticks are nanoseconds on Linux. */
static struct {
	atomic_bool is_ready, has_only_collections;
	uintptr_t paused, between, cause, last_cause; /* addresses, or zero */
	struct heap_used heap;
	struct safepoint_counts at_start;
} vm;

static struct {
	/* The VM thread stores these. The first is NULL between operations. */
	const char *_Atomic line;
	_Atomic uint64_t ended, paused_ns, count_before;
	atomic_bool may_be_safepoint;
	_Atomic uint64_t pushed, taken; /* the reader stores the second */
	struct vm_operation current, ring[OPERATIONS];
} operations;

static void (*_Atomic on_full_heap)(void);
static int (*libc_vsnprintf)(char *, size_t, const char *, va_list);
static int (*libc_vsnprintf_chk)(char *, size_t, int, size_t, const char *, va_list);

static uint64_t counter(struct guard *guard, uintptr_t address)
{
	return address ? peek(guard, address) : 0;
}

static uint64_t read_count(void)
{
	return counter(&(struct guard){ 0 }, hotspot.safepoints.count);
}

static struct safepoint_counts read_counts(struct guard *guard, bool with_heap)
{
	uint64_t ended_ns = counter(guard, vm.paused);
	uint64_t reaching_ns = counter(guard, hotspot.safepoints.wait_time);

	return (struct safepoint_counts){
		counter(guard, hotspot.safepoints.count),
		ended_ns + (hotspot.version >= FIRST_JDK_WITH_TIMES_APART ? reaching_ns : 0),
		reaching_ns,
		counter(guard, vm.between),
		ended_ns,
		clock_ns(CLOCK_MONOTONIC),
		with_heap ? heap_used_read(guard, &vm.heap) : 0,
		with_heap ? peek_u32(guard, hotspot.heap.gc_count) : 0,
	};
}

static void begin_operation(const char *line)
{
	const char *name = strstr(line, BEFORE_NAME), *outer = operations.line;
	struct vm_operation *current = &operations.current;

	if (!name)
		return;
	name += strlen(BEFORE_NAME);
	if (on_full_heap && strncmp(name, REPORTS_FULL_HEAP, strlen(REPORTS_FULL_HEAP)) == 0)
		on_full_heap();
	/* A nested one is deeper in the stack. */
	if (!vm.is_ready || (outer && line < outer))
		return;

	const char *cause = strchrnul(name, '('), *end = strrchr(cause, ')');

	snprintf(current->name, sizeof(current->name), "%.*s", (int)strcspn(name, " "), name);
	snprintf(current->cause, sizeof(current->cause), "%.*s", end ? (int)(end - cause - 1) : 0,
		 cause + (end != NULL));
	current->before = read_counts(&(struct guard){ 0 }, true);
	operations.count_before = current->before.count;
	operations.may_be_safepoint = !strstr(line, "non-safepoint") &&
				      strncmp(name, "Handshake", strlen("Handshake")) != 0;
	operations.line = line;
}

/* Before JDK 21 the line has none. A concurrent collection keeps its cause while it lasts. */
static void find_cause(struct guard *guard, struct vm_operation *operation)
{
	char cause[sizeof(operation->cause)] = "";

	if (vm.cause)
		guard_copy(guard, cause, vm.cause, sizeof(cause) - 1);
	if (strcmp(cause, "No GC") == 0 && vm.last_cause &&
	    operation->after.collections != operation->before.collections)
		guard_copy(guard, cause, vm.last_cause, sizeof(cause) - 1);
	if (strcmp(cause, "No GC") != 0)
		memcpy(operation->cause, cause, sizeof(cause));
}

/* With no room it is left to the counters. */
static void push(const struct vm_operation *operation)
{
	uint64_t pushed = operations.pushed;

	operations.paused_ns += operation->after.time_ns - operation->before.time_ns;
	if (pushed - operations.taken >= OPERATIONS)
		return;
	operations.ring[pushed % OPERATIONS] = *operation;
	operations.pushed = pushed + 1;
}

static void end_operation(void)
{
	struct vm_operation *current = &operations.current;
	struct guard guard = { 0 };

	current->after = read_counts(&guard, true);
	if (vm.paused ? current->after.count != current->before.count
		      : operations.may_be_safepoint) {
		if (!*current->cause)
			find_cause(&guard, current);
		push(current);
	}
	operations.ended++;
	operations.line = NULL;
}

/* The copy of a line that goes into the VM's log is not on the stack. */
static inline bool may_be_beginning(const char *to, size_t size)
{
	return size == LINE_SIZE &&
	       (uintptr_t)to - (uintptr_t)__builtin_frame_address(0) < MOST_BYTES_TO_CALLER;
}

/* `length` is what the C library has just returned. */
__attribute__((noinline)) static int note_beginning(const char *line, int length)
{
	int saved_errno = errno;

	if (length > 0 && length < LINE_SIZE && strncmp(line, BEGINNING, strlen(BEGINNING)) == 0)
		begin_operation(line);
	errno = saved_errno;
	return length;
}

static inline void note_if_ending(const char *to, const char *format)
{
	const char *line = atomic_load_explicit(&operations.line, memory_order_relaxed);

	if (!line || (uintptr_t)to - (uintptr_t)line >= LINE_SIZE || strcmp(format, ENDING) != 0)
		return;

	int saved_errno = errno;

	end_operation();
	errno = saved_errno;
}

static int on_vsnprintf(char *to, size_t size, const char *format, va_list values)
{
	if (may_be_beginning(to, size))
		return note_beginning(to, libc_vsnprintf(to, size, format, values));
	note_if_ending(to, format);
	return libc_vsnprintf(to, size, format, values);
}

static int on_vsnprintf_chk(char *to, size_t size, int flag, size_t room, const char *format,
			    va_list values)
{
	if (may_be_beginning(to, size))
		return note_beginning(to, libc_vsnprintf_chk(to, size, flag, room, format, values));
	note_if_ending(to, format);
	return libc_vsnprintf_chk(to, size, flag, room, format, values);
}

void safepoints_hook(const void *in_libjvm)
{
	const struct import imports[] = { { "vsnprintf", on_vsnprintf, &libc_vsnprintf },
					  { "__vsnprintf_chk", on_vsnprintf_chk,
					    &libc_vsnprintf_chk } };

	for (size_t i = 0; i < sizeof(imports) / sizeof(*imports); i++) {
		*(void **)imports[i].original = dlsym(RTLD_DEFAULT, imports[i].name);
		imports_redirect_in(in_libjvm, &imports[i]);
	}
	dlerror(); /* leaves no stale error for the host to find */
}

void safepoints_on_full_heap(void (*listener)(void))
{
	on_full_heap = listener;
}

void safepoints_prepare(void)
{
	struct guard guard = { 0 };

	if (vm.is_ready)
		return;

	uintptr_t counters = counter(&guard, vmstructs_address("PerfMemory::_prologue"));

	vm.paused = perf_data_find(counters, "sun.rt.safepointTime");
	vm.between = perf_data_find(counters, "sun.rt.applicationTime");
	vm.cause = perf_data_find_text(counters, "sun.gc.cause");
	vm.last_cause = perf_data_find_text(counters, "sun.gc.lastCause");
	heap_used_find(&vm.heap);
	vm.at_start = read_counts(&guard, false);
	vm.is_ready = true;
}

void safepoints_expect_collections(void)
{
	vm.at_start.time_ns = clock_ns(CLOCK_MONOTONIC);
	vm.has_only_collections = true;
}

void safepoints_note_collection(bool has_ended)
{
	struct vm_operation *current = &operations.current;

	if (!has_ended)
		*current = (struct vm_operation){ .name = "Collection" };
	(has_ended ? &current->after : &current->before)->time_ns = clock_ns(CLOCK_MONOTONIC);
	if (has_ended && current->before.time_ns)
		push(current);
}

bool safepoints_take(struct vm_operation *operation)
{
	uint64_t taken = operations.taken;

	if (taken == operations.pushed)
		return false;
	*operation = operations.ring[taken % OPERATIONS];
	operations.taken = taken + 1;
	return true;
}

bool safepoints_read(struct safepoint_counts *counts)
{
	uint64_t ended = operations.ended;

	if (!vm.is_ready || operations.line || operations.taken != operations.pushed)
		return false;
	*counts = read_counts(&(struct guard){ 0 }, false);
	return !operations.line && ended == operations.ended;
}

const struct safepoint_counts *safepoints_at_start(void)
{
	return vm.is_ready || vm.has_only_collections ? &vm.at_start : NULL;
}

bool safepoints_is_pausing(void)
{
	if (!operations.line)
		return false;
	return vm.paused ? read_count() != operations.count_before : operations.may_be_safepoint;
}

/* The VM arms it with a count that grows at each beginning and each end. */
bool safepoints_is_barrier(unsigned futex_value)
{
	return vm.paused && futex_value == (unsigned)(2 * read_count() - 1);
}

uint64_t safepoints_paused_ns(void)
{
	return operations.paused_ns;
}
