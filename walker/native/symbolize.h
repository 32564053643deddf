/* symbolize.h - the names that native_symbolize keeps. Context: the consumer. */
#pragma once

#include "walker/native/modules.h"

/* Frees the module's symbols and names. */
void symbolize_forget(struct module *module);
/* True if it had no symbols, and now has. */
bool symbolize_load(struct module *module);
