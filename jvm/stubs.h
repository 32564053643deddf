/* stubs.h - names for the VM's generated code. Context: thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* From JDK 21, once the code heaps are known: finds the VM's own list, so that no event is needed.
 */
void stubs_find_list(void);

/* From the DynamicCodeGenerated event. */
void stubs_add(const char *name, uintptr_t start, size_t size);

/* `blob_name` is the address of the name of the blob that held the pc. */
void stubs_name(uintptr_t pc, uintptr_t blob_name, char *name, size_t size);
