/* vmstructs.h - asks the tables that libjvm exports for debuggers. Context: thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `libjvm` is a dlopen handle. False if it exports no tables: it is not HotSpot. */
bool vmstructs_open(void *libjvm);

/* A name is "Type::field", or several with spaces between, of which the first to exist counts.
 * Offsets and sizes are -1, and addresses 0, for what this VM lacks. */
int vmstructs_offset(const char *names);
uintptr_t vmstructs_address(const char *names);
/* The field's type as the VM's source spells it, or "". */
const char *vmstructs_type(const char *names);
int vmstructs_size(const char *type);

/* Where the value of a -XX flag is, or NULL. `*is_default` may be NULL. */
void *vmstructs_flag(const char *name, bool *is_default);
bool vmstructs_flag_is_on(const char *name);
