#include "walker/hotspot/layout.h"

#include "walker/hotspot/perf_data.h"
#include "walker/hotspot/vmstructs.h"
#include "walker/hotspot/zgc.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

struct hotspot_layout hotspot;

/* What the exported tables do not say, by the first version that has it. */
enum {
	JDK_WITH_MIRROR_SLOT = 9,
	JDK_WITH_BIASED_VARINTS = 20,
	JDK_WITH_PACKED_ARRAYS = 23,
	JDK_WITH_HIDDEN_EVENTS = 24,
	NEWEST_KNOWN_JDK = 27,
};

/* The first thing asked for that this VM lacks. */
static const char *missing;

static int required(int value, const char *name)
{
	if (value < 0 && !missing)
		missing = name;
	return value;
}

static int field(const char *names)
{
	return required(vmstructs_offset(names), names);
}

static int size_of(const char *type)
{
	return required(vmstructs_size(type), type);
}

static bool has(const char *names)
{
	return vmstructs_offset(names) >= 0;
}

static uintptr_t word_at(uintptr_t address)
{
	return address ? *(const uintptr_t *)address : 0;
}

static int int_at(uintptr_t address)
{
	return address ? *(const int *)address : 0;
}

/* Either name may be "". A pointer that this VM has wins, unless `both` are to be summed. */
static struct blob_place place(const char *pointer, const char *offset, bool both)
{
	bool needs_offset = both || !has(pointer);

	return (struct blob_place){ .pointer = vmstructs_offset(pointer),
				    .offset = needs_offset ? field(offset) : -1,
				    .short_offset = -1 };
}

static void read_debug_data_places(void)
{
	const char *immutable = "nmethod::_immutable_data";

	hotspot.nmethod.pc_descs = place(immutable, "nmethod::_scopes_pcs_offset", true);
	if (has(immutable)) {
		hotspot.nmethod.scopes = place(immutable, "nmethod::_scopes_data_offset", true);
		hotspot.nmethod.pc_descs_end = hotspot.nmethod.scopes;
	} else {
		hotspot.nmethod.scopes = place("CompiledMethod::_scopes_data_begin",
					       "nmethod::_scopes_data_offset", false);
		hotspot.nmethod.pc_descs_end = place("", "nmethod::_dependencies_offset", false);
	}
	if (has("CodeBlob::_mutable_data")) {
		hotspot.nmethod.metadata =
			place("CodeBlob::_mutable_data", "CodeBlob::_relocation_size", true);
	} else if (has(immutable)) {
		hotspot.nmethod.metadata = place("", "CodeBlob::_data_offset", false);
		hotspot.nmethod.metadata.short_offset = field("nmethod::_metadata_offset");
	} else {
		hotspot.nmethod.metadata = place("", "nmethod::_metadata_offset", false);
	}
}

static void read_handler_places(void)
{
	const char *entry = "nmethod::_deopt_handler_entry_offset";

	hotspot.nmethod.exception_handler = place("", "nmethod::_exception_offset", false);
	/* Such a VM has one handler, which it enters just after a call. */
	if (has(entry)) {
		hotspot.nmethod.deopt_handler = place("", entry, false);
		hotspot.nmethod.deopt_handler.bytes_back = ARCH_CALL_SIZE;
		hotspot.nmethod.deopt_mh_handler = hotspot.nmethod.deopt_handler;
		return;
	}
	hotspot.nmethod.deopt_handler =
		place("CompiledMethod::_deopt_handler_begin",
		      "nmethod::_deopt_handler_offset nmethod::_deoptimize_offset", false);
	hotspot.nmethod.deopt_mh_handler =
		place("CompiledMethod::_deopt_mh_handler_begin",
		      "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset", false);
}

static void read_blob(void)
{
	hotspot.block_size = size_of("HeapBlock");
	hotspot.block_used = field("HeapBlock::Header::_used");
	hotspot.compile_id = field("nmethod::_compile_id");
	hotspot.blob.name = field("CodeBlob::_name");
	hotspot.blob.size = field("CodeBlob::_size");
	hotspot.blob.frame_size = field("CodeBlob::_frame_size");
	hotspot.blob.frame_complete = field("CodeBlob::_frame_complete_offset");
	hotspot.blob.frame_complete_is_short =
		strcmp(vmstructs_type("CodeBlob::_frame_complete_offset"), "int") != 0;
	hotspot.nmethod.method = field("nmethod::_method CompiledMethod::_method");
	hotspot.nmethod.original_pc = field("nmethod::_orig_pc_offset");
	hotspot.nmethod.tier = field("nmethod::_comp_level");
	hotspot.blob.oop_maps = field("CodeBlob::_oop_maps");
	hotspot.blob.varint_bias = hotspot.version >= JDK_WITH_BIASED_VARINTS;
	hotspot.blob.code = place("CodeBlob::_code_begin", "CodeBlob::_code_offset", false);
	read_handler_places();
	read_debug_data_places();
}

static void read_hidden_flags(void)
{
	enum {
		HIDDEN = 1 << 12,
		MOUNT_TRANSITION = 1 << 18,
		HIDES_EVENTS = 1 << 21
	};

	if (has("ConstMethod::_flags._flags")) {
		hotspot.method.hidden_flags = -1;
		hotspot.method.hidden_mask =
			HIDDEN | MOUNT_TRANSITION |
			(hotspot.version >= JDK_WITH_HIDDEN_EVENTS ? HIDES_EVENTS : 0);
		return;
	}
	/* JDK 8 keeps the same bit in an unexported byte after the intrinsic id. */
	hotspot.method.hidden_flags = has("Method::_flags") ? field("Method::_flags")
							    : field("Method::_intrinsic_id") + 1;
	hotspot.method.hidden_mask = 1 << 3;
}

/* From JDK 22 an entry is a ResolvedMethodEntry, which begins with the method. */
static void read_calls(void)
{
	int array = vmstructs_offset("ConstantPoolCache::_resolved_method_entries");
	int size = vmstructs_size(array < 0 ? "ConstantPoolCacheEntry" : "ResolvedMethodEntry");

	hotspot.calls.cache = vmstructs_offset("ConstantPool::_cache");
	hotspot.calls.array = array;
	hotspot.calls.first_entry =
		array < 0 ? vmstructs_size("ConstantPoolCache") : (int)sizeof(void *);
	hotspot.calls.method = array < 0 ? vmstructs_offset("ConstantPoolCacheEntry::_f1") : 0;
	hotspot.calls.final_method =
		array < 0 ? vmstructs_offset("ConstantPoolCacheEntry::_f2") : 0;
	hotspot.calls.intrinsic_id = vmstructs_offset("Method::_intrinsic_id");
	if ((size | hotspot.calls.cache | hotspot.calls.first_entry | hotspot.calls.method |
	     hotspot.calls.final_method | hotspot.calls.intrinsic_id) > 0)
		hotspot.calls.entry_size = size;
}

static void read_method(void)
{
	hotspot.bcp_slot = hotspot.version >= JDK_WITH_MIRROR_SLOT ? SLOT_BCP : SLOT_BCP_OF_JDK_8;
	hotspot.method.constant_part = field("Method::_constMethod");
	hotspot.method.access_flags = field("Method::_access_flags");
	hotspot.method.pool = field("ConstMethod::_constants");
	hotspot.method.flags = field("ConstMethod::_flags._flags ConstMethod::_flags");
	hotspot.method.code_size = field("ConstMethod::_code_size");
	hotspot.method.name_index = field("ConstMethod::_name_index");
	hotspot.method.signature_index = field("ConstMethod::_signature_index");
	hotspot.method.bytecodes = size_of("ConstMethod");
	hotspot.method.number = vmstructs_offset("ConstMethod::_method_idnum");
	read_hidden_flags();
	read_calls();

	hotspot.pool.holder = field("ConstantPool::_pool_holder");
	hotspot.pool.length = field("ConstantPool::_length");
	hotspot.pool.slots = size_of("ConstantPool");
	hotspot.pool.source_file = vmstructs_offset("ConstantPool::_source_file_name_index");
	if (hotspot.pool.source_file < 0)
		hotspot.pool.holder_source_file = field("InstanceKlass::_source_file_name_index");
	hotspot.pool.name = field("Klass::_name");
	hotspot.pool.pool = field("InstanceKlass::_constants");
	hotspot.pool.layout_helper = field("Klass::_layout_helper");
	hotspot.pool.method_ids = vmstructs_offset("InstanceKlass::_methods_jmethod_ids");

	/* The upper half of the shared word; the lower counts references, and so changes. */
	hotspot.symbol.hash = has("Symbol::_hash_and_refcount")
				      ? field("Symbol::_hash_and_refcount") + 2
				      : field("Symbol::_identity_hash");
	hotspot.symbol.length = field("Symbol::_length");
	hotspot.symbol.body = field("Symbol::_body");
}

static void read_loader(void)
{
	hotspot.loader.data = field("Klass::_class_loader_data InstanceKlass::_class_loader_data");
	hotspot.loader.object = field("ClassLoaderData::_class_loader");
	hotspot.loader.is_for_one_class = vmstructs_offset(
		"ClassLoaderData::_has_class_mirror_holder ClassLoaderData::_is_anonymous");
}

static void read_thread(void)
{
	hotspot.thread.anchor = field("JavaThread::_anchor");
	hotspot.thread.stack_base = field("JavaThread::_stack_base Thread::_stack_base");
	hotspot.thread.stack_size = field("JavaThread::_stack_size Thread::_stack_size");
	hotspot.thread.deopt_array = field("JavaThread::_vframe_array_head");
	hotspot.thread.object = field("JavaThread::_threadObj");
	hotspot.thread.object_is_handle =
		strcmp(vmstructs_type("JavaThread::_threadObj"), "OopHandle") == 0;
	hotspot.thread.virtual_object = vmstructs_offset("JavaThread::_vthread");

	hotspot.list.address =
		vmstructs_address("ThreadsSMRSupport::_java_thread_list Threads::_thread_list");
	hotspot.list.length = vmstructs_offset("ThreadsList::_length");
	hotspot.list.elements = vmstructs_offset("ThreadsList::_threads");
	hotspot.list.next = vmstructs_offset("JavaThread::_next");
	hotspot.list.state = vmstructs_offset("OSThread::_state");
	hotspot.list.os_thread = vmstructs_offset("JavaThread::_osthread Thread::_osthread");
	hotspot.list.tid = vmstructs_offset("OSThread::_thread_id");

	hotspot.anchor.sp = field("JavaFrameAnchor::_last_Java_sp");
	hotspot.anchor.pc = field("JavaFrameAnchor::_last_Java_pc");
	hotspot.anchor.fp = field("JavaFrameAnchor::_last_Java_fp");
	hotspot.anchor.in_call_wrapper = field("JavaCallWrapper::_anchor");

	hotspot.deopt.caller = field("vframeArray::_caller");
	hotspot.deopt.count = field("vframeArray::_frames");
	hotspot.deopt.method = field("vframeArrayElement::_method");
	hotspot.deopt.bci = field("vframeArrayElement::_bci");
	hotspot.deopt.element_size = size_of("vframeArrayElement");
	/* The array ends in its first element, and an element starts with a frame. */
	hotspot.deopt.elements = size_of("vframeArray") - hotspot.deopt.element_size;
	/* Two words from its end, unless a flag follows them. At most five words come first. */
	hotspot.deopt.frame_fp = MIN(hotspot.deopt.bci - 16, 40);
}

static int read_version(void)
{
	/* JDK 8 has version numbers of HotSpot's own, and sets them after it loads agents. */
	if (!vmstructs_address("Abstract_VM_Version::_vm_security_version"))
		return 8;
	return int_at(vmstructs_address("Abstract_VM_Version::_vm_major_version"));
}

static int check_nothing_missing(struct error *error)
{
	return missing ? error_set(error, ENOTSUP, "this JVM does not describe %s", missing) : 0;
}

int hotspot_read_types(struct error *error)
{
	hotspot.version = read_version();
	hotspot.is_newer_than_known = hotspot.version > NEWEST_KNOWN_JDK;
	read_blob();
	read_method();
	read_loader();
	read_thread();
	return check_nothing_missing(error);
}

static void add_code_heap(uintptr_t heap)
{
	int memory = field("CodeHeap::_memory"), map = field("CodeHeap::_segmap");
	int low = field("VirtualSpace::_low_boundary"),
	    high = field("VirtualSpace::_high_boundary");
	int shift = field("CodeHeap::_log2_segment_size");

	if (missing || required(heap ? 0 : -1, "its code heap") < 0)
		return;

	struct code_heap *added = &hotspot.heaps[hotspot.heap_count++];

	added->memory.start = word_at(heap + memory + low);
	added->memory.end = word_at(heap + memory + high);
	added->segment_map = word_at(heap + map + low);
	added->segment_shift = (unsigned)int_at(heap + shift);
	if (!hotspot.code.start || added->memory.start < hotspot.code.start)
		hotspot.code.start = added->memory.start;
	if (added->memory.end > hotspot.code.end)
		hotspot.code.end = added->memory.end;
}

static void read_code_heaps(void)
{
	uintptr_t heaps = word_at(vmstructs_address("CodeCache::_heaps"));

	if (!heaps) {
		add_code_heap(word_at(vmstructs_address("CodeCache::_heap")));
		return;
	}

	int length = field("GrowableArrayBase::_len GenericGrowableArray::_len");
	int data = field("GrowableArray<int>::_data");

	for (int i = 0; !missing && i < int_at(heaps + length) && i < HOTSPOT_MAX_HEAPS; i++)
		add_code_heap(word_at(word_at(heaps + data) + i * sizeof(uintptr_t)));
}

bool hotspot_has_interpreter(void)
{
	uintptr_t queue = word_at(vmstructs_address("AbstractInterpreter::_code"));
	int end = vmstructs_offset("StubQueue::_queue_end");

	return queue && end >= 0 && int_at(queue + end) > 0;
}

int hotspot_read_code(struct error *error)
{
	uintptr_t queue = word_at(vmstructs_address("AbstractInterpreter::_code"));
	int buffer = field("StubQueue::_stub_buffer"), limit = field("StubQueue::_buffer_limit");

	read_code_heaps();
	hotspot.nmethod.may_be_graals =
		vmstructs_flag_is_on("EnableJVMCI") || vmstructs_flag_is_on("UseJVMCICompiler");
	hotspot.call_stub_return =
		word_at(vmstructs_address("StubRoutines::_call_stub_return_address"));
	if (queue && !missing) {
		hotspot.interpreter.start = word_at(queue + buffer);
		hotspot.interpreter.end = hotspot.interpreter.start + int_at(queue + limit);
	}
	required(range_holds(hotspot.code, hotspot.interpreter.start) ? 0 : -1, "its interpreter");
	required(range_holds(hotspot.code, hotspot.call_stub_return) ? 0 : -1, "its call stub");
	return check_nothing_missing(error);
}

void hotspot_read_heap(void)
{
	uintptr_t heap = word_at(vmstructs_address("Universe::_collectedHeap"));
	int active =
		vmstructs_offset("CollectedHeap::_is_stw_gc_active CollectedHeap::_is_gc_active");
	int count = vmstructs_offset("CollectedHeap::_total_collections");

	if (heap && active >= 0 && count >= 0) {
		hotspot.heap.gc_active = heap + active;
		hotspot.heap.gc_count = heap + count;
	}
	hotspot.heap.narrow = vmstructs_flag_is_on("UseCompressedOops");
	hotspot.heap.narrow_base =
		word_at(vmstructs_address("CompressedOops::_base CompressedOops::_narrow_oop._base "
					  "Universe::_narrow_oop._base"));
	hotspot.heap.narrow_shift = (unsigned)int_at(
		vmstructs_address("CompressedOops::_shift CompressedOops::_narrow_oop._shift "
				  "Universe::_narrow_oop._shift"));
	hotspot.heap.forwarding = vmstructs_flag_is_on("UseShenandoahGC");

	uintptr_t counters = word_at(vmstructs_address("PerfMemory::_prologue"));

	hotspot.safepoints.count = perf_data_find(counters, "sun.rt.safepoints");
	hotspot.safepoints.wait_time = perf_data_find(counters, "sun.rt.safepointSyncTime");
	if (vmstructs_flag_is_on("UseZGC"))
		zgc_read_layout();

	/* The flag is gone where they always are. */
	const bool *narrow_classes = vmstructs_flag("UseCompressedClassPointers", NULL);

	hotspot.pool.in_mirror = int_at(vmstructs_address("java_lang_Class::_klass_offset"));
	hotspot.heap.array_length = vmstructs_flag_is_on("UseCompactObjectHeaders") ? 8
				    : !narrow_classes || *narrow_classes	    ? 12
										    : 16;
	hotspot.heap.array_elements = hotspot.heap.array_length + 4;
	if (hotspot.version < JDK_WITH_PACKED_ARRAYS)
		hotspot.heap.array_elements = (hotspot.heap.array_elements + 7) & ~7;
}
