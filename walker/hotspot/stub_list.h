/* stub_list.h - what HotSpot itself keeps about its stubs, from JDK 21. It exports none of this, so
 * the structures are recognised by their shape. Context: thread, once the code heaps are known. */
#pragma once

#include "walker/hotspot/layout.h"

enum {
	/* The first with virtual threads, whose every mount a JVMTI environment slows. */
	FIRST_JDK_WITHOUT_JVMTI = 21
};

bool stub_list_find(void);
void stub_list_each(void (*found)(const char *name, struct address_range range));

/* NULL if unknown. The second is for a pc in a blob of virtual and interface call stubs. */
const char *stub_list_name(uintptr_t pc);
const char *stub_list_name_dispatch(uintptr_t pc);
