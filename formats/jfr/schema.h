/* schema.h - the types in the files that we write. Context: thread.
 *
 * Events have the JDK's fields, or async-profiler's, in the same order: some tools count on it. */
#pragma once

#include "formats/jfr/wire.h"

enum jfr_type_id {
	TYPE_BOOLEAN = JFR_CHECKPOINT_ID + 1,
	TYPE_SHORT, /* no field has it or float, but Grafana's parser wants both */
	TYPE_FLOAT,
	TYPE_INT,
	TYPE_LONG,
	TYPE_STRING,
	TYPE_THREAD,
	TYPE_STATE,
	TYPE_SYMBOL,
	TYPE_PACKAGE,
	TYPE_CLASS_LOADER,
	TYPE_CLASS,
	TYPE_METHOD,
	TYPE_FRAME_TYPE,
	TYPE_FRAME,
	TYPE_STACK,
	TYPE_GC_WHEN,
	TYPE_VIRTUAL_SPACE,

	TYPE_EXECUTION_SAMPLE,
	TYPE_WALL_SAMPLE,
	TYPE_ALLOCATION_SAMPLE,
	TYPE_LIVE_OBJECT,
	TYPE_MALLOC,
	TYPE_FREE,
	TYPE_MONITOR_ENTER,
	TYPE_THREAD_PARK,
	TYPE_SETTING,
	TYPE_SAFEPOINT_BEGIN,
	TYPE_SAFEPOINT_SYNC,
	TYPE_SAFEPOINT_END,
	TYPE_VM_OPERATION,
	TYPE_COLLECTION,
	TYPE_GC_PAUSE,
	TYPE_HEAP_SUMMARY,

	TYPE_LABEL,
	TYPE_CATEGORY,
	TYPE_CONTENT_TYPE,
	TYPE_TIMESTAMP,
	TYPE_TIMESPAN,
	TYPE_DATA_AMOUNT,
	TYPE_END,
};

/* The metadata record without its size. An error stays in the writer. */
void jfr_schema_write(struct writer *out);
