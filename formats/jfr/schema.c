#include "formats/jfr/schema.h"

#include "platform/base/intern.h"

#include <errno.h>
#include <stdio.h>

enum {
	MAX_FIELDS = 8
};

enum shape {
	PLAIN,
	POOLED,
	ARRAY,
};

struct field {
	const char *name;
	enum jfr_type_id type;
	enum shape shape;
	const char *label;
	enum jfr_type_id content; /* an annotation, with `unit` as its value */
	const char *unit;
};

#define FIELD(text, id, ...)                                                                       \
	{                                                                                          \
		.name = (text), .type = TYPE_##id, __VA_ARGS__                                     \
	}
#define CONSTANT(text, id, title) FIELD(text, id, .shape = POOLED, .label = (title))
#define MEASURE(text, title, id, in)                                                               \
	FIELD(text, LONG, .label = (title), .content = TYPE_##id, .unit = (in))
#define START MEASURE("startTime", "Start Time", TIMESTAMP, "TICKS")
#define DURATION MEASURE("duration", "Duration", TIMESPAN, "TICKS")
#define STACK CONSTANT("stackTrace", STACK, "Stack Trace")
#define SAMPLED                                                                                    \
	START, CONSTANT("sampledThread", THREAD, "Thread"), STACK,                                 \
		CONSTANT("state", STATE, "Thread State")
#define WHERE CONSTANT("eventThread", THREAD, "Event Thread"), STACK
#define OBJECT_CLASS CONSTANT("objectClass", CLASS, "Object Class")
#define ADDRESS FIELD("address", LONG, .label = "Address")
#define MODIFIERS FIELD("modifiers", INT, .label = "Access Modifiers")
#define TIMED START, DURATION, CONSTANT("eventThread", THREAD, "Event Thread")
#define SAFEPOINT_ID FIELD("safepointId", LONG, .label = "Safepoint Identifier")
#define GC_ID FIELD("gcId", INT, .label = "GC Identifier")
#define NAME FIELD("name", STRING, .label = "Name")
#define SIZE(text, title) MEASURE(text, title, DATA_AMOUNT, "BYTES")
#define VM "Java Virtual Machine"
#define VALUE FIELD("value", STRING, .shape = PLAIN)

static const struct type {
	const char *name, *label, *category;
	bool is_simple; /* it stands for its one field */
	struct field fields[MAX_FIELDS];
} types[TYPE_END] = {
	[TYPE_BOOLEAN] = { .name = "boolean" },
	[TYPE_SHORT] = { .name = "short" },
	[TYPE_FLOAT] = { .name = "float" },
	[TYPE_INT] = { .name = "int" },
	[TYPE_LONG] = { .name = "long" },
	[TYPE_STRING] = { .name = "java.lang.String" },
	[TYPE_THREAD] = { "java.lang.Thread", "Thread",
			  .fields = { FIELD("osName", STRING, .label = "OS Thread Name"),
				      FIELD("osThreadId", LONG, .label = "OS Thread Id"),
				      FIELD("javaName", STRING, .label = "Java Thread Name"),
				      FIELD("javaThreadId", LONG, .label = "Java Thread Id") } },
	[TYPE_STATE] = { "jdk.types.ThreadState", "Java Thread State", .is_simple = true,
			 .fields = { FIELD("name", STRING, .label = "Name") } },
	[TYPE_SYMBOL] = { "jdk.types.Symbol", "Symbol", .is_simple = true,
			  .fields = { FIELD("string", STRING, .label = "String") } },
	[TYPE_PACKAGE] = { "jdk.types.Package", "Package",
			   .fields = { CONSTANT("name", SYMBOL, "Name") } },
	[TYPE_CLASS_LOADER] = { "jdk.types.ClassLoader", "Java Class Loader",
				.fields = { CONSTANT("type", CLASS, "Type"),
					    CONSTANT("name", SYMBOL, "Name") } },
	[TYPE_CLASS] = { "java.lang.Class", "Java Class",
			 .fields = { CONSTANT("classLoader", CLASS_LOADER, "Class Loader"),
				     CONSTANT("name", SYMBOL, "Name"),
				     CONSTANT("package", PACKAGE, "Package"), MODIFIERS } },
	[TYPE_METHOD] = { "jdk.types.Method", "Java Method",
			  .fields = { CONSTANT("type", CLASS, "Type"),
				      CONSTANT("name", SYMBOL, "Name"),
				      CONSTANT("descriptor", SYMBOL, "Descriptor"), MODIFIERS,
				      FIELD("hidden", BOOLEAN, .label = "Hidden") } },
	[TYPE_FRAME_TYPE] = { "jdk.types.FrameType", "Frame type", .is_simple = true,
			      .fields = { FIELD("description", STRING, .label = "Description") } },
	[TYPE_FRAME] = { "jdk.types.StackFrame",
			 .fields = { CONSTANT("method", METHOD, "Java Method"),
				     FIELD("lineNumber", INT, .label = "Line Number"),
				     FIELD("bytecodeIndex", INT, .label = "Bytecode Index"),
				     CONSTANT("type", FRAME_TYPE, "Frame Type") } },
	[TYPE_STACK] = { "jdk.types.StackTrace", "Stacktrace",
			 .fields = { FIELD("truncated", BOOLEAN, .label = "Truncated"),
				     FIELD("frames", FRAME, .shape = ARRAY,
					   .label = "Stack Frames") } },
	[TYPE_GC_WHEN] = { "jdk.types.GCWhen", "GC When", .is_simple = true,
			   .fields = { FIELD("when", STRING, .label = "When") } },
	[TYPE_VIRTUAL_SPACE] = { "jdk.types.VirtualSpace",
				 .fields = { FIELD("start", LONG, .label = "Start Address"),
					     FIELD("committedEnd", LONG,
						   .label = "Committed End Address"),
					     SIZE("committedSize", "Committed Size"),
					     FIELD("reservedEnd", LONG,
						   .label = "Reserved End Address"),
					     SIZE("reservedSize", "Reserved Size") } },

	[TYPE_EXECUTION_SAMPLE] = { "jdk.ExecutionSample", "Method Profiling Sample", "Profiling",
				    .fields = { SAMPLED } },
	[TYPE_WALL_SAMPLE] = { "profiler.WallClockSample", "Wall Clock Sample", "Profiling",
			       .fields = { SAMPLED, FIELD("samples", INT, .label = "Samples") } },
	[TYPE_ALLOCATION_SAMPLE] = { "jdk.ObjectAllocationSample", "Object Allocation Sample",
				     "Java Application",
				     .fields = { START, WHERE, OBJECT_CLASS,
						 MEASURE("weight", "Sample Weight", DATA_AMOUNT,
							 "BYTES") } },
	[TYPE_LIVE_OBJECT] = { "profiler.LiveObject", "Live Object", "Java Application",
			       .fields = { START, WHERE, OBJECT_CLASS,
					   MEASURE("allocationSize", "Allocation Size", DATA_AMOUNT,
						   "BYTES"),
					   MEASURE("allocationTime", "Allocation Time", TIMESTAMP,
						   "MILLISECONDS_SINCE_EPOCH") } },
	[TYPE_MALLOC] = { "profiler.Malloc", "malloc", "Native Memory",
			  .fields = { START, WHERE, ADDRESS,
				      MEASURE("size", "Size", DATA_AMOUNT, "BYTES") } },
	[TYPE_FREE] = { "profiler.Free", "free", "Native Memory",
			.fields = { START, WHERE, ADDRESS } },
	[TYPE_MONITOR_ENTER] = { "jdk.JavaMonitorEnter", "Java Monitor Blocked", "Java Application",
				 .fields = { START, DURATION, WHERE,
					     CONSTANT("monitorClass", CLASS, "Monitor Class"),
					     CONSTANT("previousOwner", THREAD,
						      "Previous Monitor Owner"),
					     ADDRESS } },
	[TYPE_THREAD_PARK] = { "jdk.ThreadPark", "Java Thread Park", "Java Application",
			       .fields = { START, DURATION, WHERE,
					   CONSTANT("parkedClass", CLASS, "Class Parked On"),
					   MEASURE("timeout", "Park Timeout", TIMESPAN,
						   "NANOSECONDS"),
					   MEASURE("until", "Park Until", TIMESTAMP,
						   "MILLISECONDS_SINCE_EPOCH"),
					   ADDRESS } },
	[TYPE_SETTING] = { "jdk.ActiveSetting", "Recording Setting", "Flight Recorder",
			   .fields = { START, FIELD("id", LONG, .label = "Event Id"),
				       FIELD("name", STRING, .label = "Setting Name"),
				       FIELD("value", STRING, .label = "Setting Value") } },
	[TYPE_SAFEPOINT_BEGIN] = { "jdk.SafepointBegin", "Safepoint Begin", VM,
				   .fields = { TIMED, SAFEPOINT_ID,
					       FIELD("totalThreadCount", INT,
						     .label = "Total Threads"),
					       FIELD("jniCriticalThreadCount", INT,
						     .label = "JNI Critical Threads") } },
	[TYPE_SAFEPOINT_SYNC] = { "jdk.SafepointStateSynchronization",
				  "Safepoint State Synchronization", VM,
				  .fields = { TIMED, SAFEPOINT_ID } },
	[TYPE_SAFEPOINT_END] = { "jdk.SafepointEnd", "Safepoint End", VM,
				 .fields = { TIMED, SAFEPOINT_ID } },
	[TYPE_VM_OPERATION] = { "jdk.ExecuteVMOperation", "VM Operation", VM,
				.fields = { TIMED, FIELD("operation", STRING, .label = "Operation"),
					    FIELD("safepoint", BOOLEAN, .label = "At Safepoint"),
					    FIELD("blocking", BOOLEAN, .label = "Caller Blocked"),
					    CONSTANT("caller", THREAD, "Caller"), SAFEPOINT_ID } },
	[TYPE_COLLECTION] = { "jdk.GarbageCollection", "Garbage Collection", VM,
			      .fields = { TIMED, GC_ID, NAME,
					  FIELD("cause", STRING, .label = "Cause"),
					  MEASURE("sumOfPauses", "Sum of Pauses", TIMESPAN,
						  "TICKS"),
					  MEASURE("longestPause", "Longest Pause", TIMESPAN,
						  "TICKS") } },
	[TYPE_GC_PAUSE] = { "jdk.GCPhasePause", "GC Phase Pause", VM,
			    .fields = { TIMED, GC_ID, NAME } },
	[TYPE_HEAP_SUMMARY] = { "jdk.GCHeapSummary", "Heap Summary", VM,
				.fields = { START, GC_ID, CONSTANT("when", GC_WHEN, "When"),
					    FIELD("heapSpace", VIRTUAL_SPACE,
						  .label = "Heap Space"),
					    SIZE("heapUsed", "Heap Used") } },

	[TYPE_LABEL] = { "jdk.jfr.Label", .fields = { VALUE } },
	[TYPE_CATEGORY] = { "jdk.jfr.Category",
			    .fields = { FIELD("value", STRING, .shape = ARRAY) } },
	[TYPE_CONTENT_TYPE] = { .name = "jdk.jfr.ContentType" },
	[TYPE_TIMESTAMP] = { "jdk.jfr.Timestamp", .fields = { VALUE } },
	[TYPE_TIMESPAN] = { "jdk.jfr.Timespan", .fields = { VALUE } },
	[TYPE_DATA_AMOUNT] = { "jdk.jfr.DataAmount", .fields = { VALUE } },
};

/* A tree of elements, whose words are numbers in a table that comes before it. */
struct tree {
	struct intern words;
	struct writer out;
};

struct decimal {
	char text[12];
};

static struct decimal decimal(enum jfr_type_id id)
{
	struct decimal number;

	snprintf(number.text, sizeof(number.text), "%u", id);
	return number;
}

static void put_word(struct tree *tree, const char *word)
{
	uint32_t id = intern_add(&tree->words, word, strlen(word) + 1);

	tree->out.err = id ? tree->out.err : -ENOMEM;
	jfr_put_number(&tree->out, id - 1);
}

/* Takes pairs of a key and a value, and leaves out those whose value is NULL. */
#define put_element(tree, name, children, ...)                                                     \
	put_listed(tree, name, children, (const char *const[]){ __VA_ARGS__, NULL })

static void put_listed(struct tree *tree, const char *name, size_t children,
		       const char *const *pairs)
{
	size_t count = 0;

	for (const char *const *pair = pairs; *pair; pair += 2)
		count += pair[1] != NULL;
	put_word(tree, name);
	jfr_put_number(&tree->out, count);
	for (; *pairs; pairs += 2) {
		if (pairs[1]) {
			put_word(tree, pairs[0]);
			put_word(tree, pairs[1]);
		}
	}
	jfr_put_number(&tree->out, children);
}

static void annotate(struct tree *tree, enum jfr_type_id type, const char *value)
{
	put_element(tree, "annotation", 0, "class", decimal(type).text,
		    type == TYPE_CATEGORY ? "value-0" : "value", value);
}

static void put_field(struct tree *tree, const struct field *field)
{
	put_element(tree, "field", !!field->label + !!field->content, "name", field->name, "class",
		    decimal(field->type).text, "constantPool",
		    field->shape == POOLED ? "true" : NULL, "dimension",
		    field->shape == ARRAY ? "1" : NULL);
	if (field->label)
		annotate(tree, TYPE_LABEL, field->label);
	if (field->content)
		annotate(tree, field->content, field->unit);
}

static void put_type(struct tree *tree, enum jfr_type_id id)
{
	const struct type *type = &types[id];
	const char *parent = id >= TYPE_LABEL ? "java.lang.annotation.Annotation"
			     : type->category ? "jdk.jfr.Event"
					      : NULL;
	bool is_content = id > TYPE_CONTENT_TYPE;
	size_t count = 0;

	while (count < MAX_FIELDS && type->fields[count].name)
		count++;
	put_element(tree, "class", count + !!type->label + !!type->category + is_content, "name",
		    type->name, "id", decimal(id).text, "superType", parent, "simpleType",
		    type->is_simple ? "true" : NULL);
	if (type->label)
		annotate(tree, TYPE_LABEL, type->label);
	if (type->category)
		annotate(tree, TYPE_CATEGORY, type->category);
	if (is_content)
		annotate(tree, TYPE_CONTENT_TYPE, NULL);
	for (size_t i = 0; i < count; i++)
		put_field(tree, &type->fields[i]);
}

void jfr_schema_write(struct writer *out)
{
	static const uint8_t type_start_duration_and_version[] = { JFR_METADATA_ID, 0, 0, 1 };
	struct tree tree = { 0 };

	put_element(&tree, "root", 2, NULL);
	put_element(&tree, "metadata", TYPE_END - TYPE_BOOLEAN, NULL);
	for (enum jfr_type_id id = TYPE_BOOLEAN; id < TYPE_END; id++)
		put_type(&tree, id);
	put_element(&tree, "region", 0, "locale", "en_US", "gmtOffset", "0");

	writer_put(out, type_start_duration_and_version, sizeof(type_start_duration_and_version));
	jfr_put_number(out, tree.words.count);
	for (uint32_t id = 1; id <= tree.words.count; id++)
		jfr_put_string(out, intern_key(&tree.words, id));
	writer_put(out, tree.out.bytes, tree.out.size);
	out->err = writer_close(&tree.out) ?: out->err;
	intern_clear(&tree.words);
}
