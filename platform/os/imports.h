/* imports.h - puts a function of ours between the host and the C library.
 *
 * A library that came by dlopen cannot interpose by its symbols, so this changes the loader's
 * tables. A caller that something else has interposed on, such as a sanitizer, is left alone.
 * Context: a constructor, since no object may be half relocated. */
#pragma once

#include <stddef.h>

struct import {
	const char *name;
	void *replacement;
	void *original; /* the address of a function pointer, which is set first */
};

/* For every object but this library, and those that are loaded later. The list and each table end
 * in a null. A failure leaves calls going straight to the C library. */
void imports_redirect(const struct import *const *tables);

/* Only for the object that holds `address`. */
void imports_redirect_in(const void *address, const struct import *import);

/* Binds the objects that have `mark` in their names to each other, where the loader chose a
 * definition of the host's. That may be from another version of the same library. */
void imports_bind_among(const char *mark);

/* Makes the calls of the object that holds `address` reach the C library, past any interposer. One
 * of those may allocate or use thread-local storage, which neither a handler nor a bare thread can.
 */
void imports_bind_to_libc(const void *address);
