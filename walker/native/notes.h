/* notes.h - the native words of a trace.
 *
 * A TRACE_NATIVE word holds a spot. A TRACE_NATIVE_NOTE word holds a note's kind above the number
 * of words that follow it. */
#pragma once

#include "walker/native/image.h"
#include "walker/native/row.h"

enum note_kind {
	NOTE_MISS,	       /* a struct miss */
	NOTE_MODULE,	       /* a struct module_note */
	NOTE_NEW_MODULE_FRAME, /* a struct new_module_frame */
};

/* A row that the exception table lacked, as the handler decoded it. */
struct miss {
	uint64_t spot;
	uintptr_t base;
	struct rule rule;
	uint32_t start, end, index_entry; /* offsets */
};

/* A module that the directory lacked. */
struct module_note {
	struct image image;
	uint8_t build_id[IMAGE_MAX_BUILD_ID];
	char path[]; /* not terminated */
};

/* A frame in such a module. */
struct new_module_frame {
	uint64_t fingerprint, offset;
};
