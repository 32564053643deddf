/* layout.h - where this HotSpot keeps what the walker reads. Every version difference ends here.
 *
 * It is filled in stages as the VM starts, and a stage is constant once it is published. An `int`
 * is a field's offset unless its comment says otherwise. */
#pragma once

#include "platform/arch/arch.h"
#include "platform/base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum hotspot_stage {
	HOTSPOT_ABSENT,	 /* a native host, or a VM that cannot be walked directly */
	HOTSPOT_TYPES,	 /* offsets are known */
	HOTSPOT_CODE,	 /* so are the code heaps and the interpreter */
	HOTSPOT_THREADS, /* so are threads */
	HOTSPOT_OBJECTS, /* so are the fields of Java objects */
};

/* An address that a blob gives as a sum of its fields. Each is -1 if it has no part in the sum. */
struct blob_place {
	int pointer; /* without one, the sum starts from the blob itself */
	int offset, short_offset;
	int bytes_back; /* a constant, taken from the sum */
};

struct address_range {
	uintptr_t start, end;
};

static inline bool range_holds(struct address_range range, uintptr_t address)
{
	return address - range.start < range.end - range.start;
}

enum {
	HOTSPOT_MAX_HEAPS = 4,
	HOTSPOT_MAX_LASTING_LOADERS = 3,
};

/* As ZGC numbers them. */
enum zgc_generation {
	ZGC_YOUNG,
	ZGC_OLD,
};

struct hotspot_layout {
	_Atomic enum hotspot_stage stage;

	/* What most walks read comes first, to share cache lines. */
	struct address_range code, interpreter, libjvm, libc, launcher, thaw_stubs;
	uintptr_t call_stub_return, return_barrier;
	int block_size; /* bytes of a code heap block's header */
	int block_used, compile_id;
	int bcp_slot; /* words */

	struct {
		pthread_key_t key;
		int env, anchor, stack_base, stack_size, deopt_array;
		int object, virtual_object, continuation_entry;
		int java_id; /* from JDK 24; known with heap.thread_id */
		bool object_is_handle;
		uintptr_t jni_functions;
	} thread;

	struct {
		int sp, pc, fp, in_call_wrapper;
	} anchor;

	unsigned heap_count;
	struct code_heap {
		struct address_range memory;
		uintptr_t segment_map;
		unsigned segment_shift;
	} heaps[HOTSPOT_MAX_HEAPS];

	struct {
		int name, size, frame_size, frame_complete, oop_maps;
		bool frame_complete_is_short;
		unsigned varint_bias;
		struct blob_place code;
	} blob;

	struct {
		int method, original_pc, tier;
		bool may_be_graals;
		struct blob_place pc_descs, pc_descs_end, scopes, metadata;
		struct blob_place exception_handler, deopt_handler, deopt_mh_handler;
	} nmethod;

	struct {
		int constant_part, access_flags;
		int hidden_flags; /* in the Method; -1 if they are in the ConstMethod */
		uint32_t hidden_mask;
		/* In the ConstMethod. Bytecodes follow it. */
		int pool, flags, code_size, name_index, signature_index, bytecodes;
		int number;	       /* the same; -1 if unknown */
		bool ids_are_pointers; /* a jmethodID is the address of the method's address */
	} method;

	struct {
		int holder, length, slots, source_file;		   /* in the ConstantPool */
		int name, pool, holder_source_file, layout_helper; /* in the class */
		int in_mirror;	/* where a java.lang.Class has its class; known with the heap */
		int method_ids; /* the same; -1 if unknown */
	} pool;

	struct {
		int hash, length, body;
	} symbol;

	struct {
		int data; /* in the class */
		int object,
			is_for_one_class; /* in the ClassLoaderData; the second is -1 on JDK 8 */
		/* Where references to the system class loader and its parents are kept. */
		uintptr_t lasting[HOTSPOT_MAX_LASTING_LOADERS];
	} loader;

	struct {
		int caller, count, elements, method, bci, frame_fp;
		int element_size; /* bytes */
	} deopt;

	struct {
		bool narrow, forwarding;
		unsigned narrow_shift;
		uintptr_t narrow_base;
		uintptr_t gc_active, gc_count; /* addresses of the collector's variables */
		unsigned field_tag_bits;
		int array_length, array_elements;
		int thread_name, thread_id, string_value, string_coder;
		int thread_continuation, continuation_parent, continuation_mounted;
		/* In a VirtualThread; zero until those are first listed. */
		_Atomic int virtual_carrier, virtual_continuation;
		int tail, chunk_parent, chunk_sp, chunk_stack;
		/* A chunk has the first, or else its bottom is the difference of the others. */
		int chunk_bottom, chunk_size, chunk_argument_size;
	} heap;

	struct {
		/* The address of the good colour or, if not generational, of those that may be out
		 * of date. Zero under another collector. */
		uintptr_t colors;
		bool is_generational;
		uintptr_t offset_mask;
		uintptr_t forwardings[ZGC_OLD + 1];		       /* arrays; zero if unknown */
		int page_start, alignment_shift, entry_count, entries; /* in a forwarding */
	} zgc;

	/* The addresses of two counters, or zero. They grow as a safepoint begins, and once every
	 * thread has stopped for it. */
	struct {
		_Atomic uintptr_t count, wait_time;
	} safepoints;

	/* The list of Java threads: an array from JDK 10, and linked before. Each is -1 if unknown.
	 */
	struct {
		uintptr_t address;
		int length, elements, next, os_thread, tid, state;
	} list;

	int version;
	bool is_newer_than_known;

	/* The resolved calls in a constant pool's cache. No walk needs them. */
	struct {
		int cache;		  /* in the ConstantPool */
		int array;		  /* in the cache; -1 if the entries follow that */
		int first_entry;	  /* in the one or the other */
		int entry_size;		  /* zero if the calls cannot be read */
		int method, final_method; /* in an entry: for a static or special call, and a
					     virtual one */
		int intrinsic_id;	  /* in the Method */
	} calls;
};

extern struct hotspot_layout hotspot;

/* Context: signal. */
static inline bool hotspot_reached(enum hotspot_stage stage)
{
	/* Pairs with hotspot_publish's release: the stage's fields are filled. */
	return atomic_load_explicit(&hotspot.stage, memory_order_acquire) >= stage;
}

static inline void hotspot_publish(enum hotspot_stage stage)
{
	atomic_store_explicit(&hotspot.stage, stage, memory_order_release);
}

/* Context: thread, in this order, after vmstructs_open. None publishes. */

/* The error names the version or the field that rules this VM out. */
int hotspot_read_types(struct error *error);
/* Context: the thread that creates the VM. */
bool hotspot_has_interpreter(void);
/* Once it has. */
int hotspot_read_code(struct error *error);
/* How references and arrays are stored, once the heap exists. */
void hotspot_read_heap(void);
