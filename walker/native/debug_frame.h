/* debug_frame.h - the unwind rules of code that was built without .eh_frame. They are not loaded
 * with it, so handlers get a copy. Context: the consumer. */
#pragma once

#include "walker/native/modules.h"

/* Whether .eh_frame covers so little of the module that even its first samples would need them. */
bool debug_frame_seems_needed(const struct module *module);

/* From its file or its debug file, if either has any, or else from Go's table. Later calls do
 * nothing. */
void debug_frame_load(struct module *module);
