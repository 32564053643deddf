/* zgc.h - brings a reference up to date as ZGC's load barrier would, without writing anything.
 *
 * A reference has a colour, which tells whether its object may have moved since it was stored. If
 * so, the forwarding table of the object's page has the new place, or will have. */
#pragma once

#include "walker/hotspot/heap.h"

/* Context: thread, once the heap exists. Fills hotspot.zgc. */
void zgc_read_layout(void);

/* Context: signal. The address is HEAP_STALE if this VM's tables are not known. */
struct heap_object zgc_load(struct guard *guard, uintptr_t reference);
