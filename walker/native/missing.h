/* missing.h - makes up for the unwind tables that a module lacks. Context: the consumer. */
#pragma once

#include "walker/native/modules.h"

/* An index of its .eh_frame, for one that was linked without, as musl-gcc does. Its entries count
 * from the module's base. NULL if there is nothing to index; else the caller frees it. */
struct cfi_index *missing_index(struct module *module);

/* Publishes inferred_table, if the C library has no tables. */
void missing_infer_libc(void);
