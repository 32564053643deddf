/* bindings.h - the loader's tables of what each object defines and calls.
 * Context: while no object is being loaded or unloaded. */
#pragma once

#include "platform/os/objects.h"

bool bindings_holds(const struct loaded_image *object, const void *address);

/* The next definition of that name after `previous`, which may be NULL. There is one for each
 * version. */
ElfW(Sym) * bindings_find(const struct loaded_image *object, const char *name,
			  const ElfW(Sym) * previous);

/* The object's own function of that name, or NULL. `size`, which may be NULL, gets that of its
 * code.
 */
void *bindings_function(const struct loaded_image *object, const char *name, size_t *size);

/* Makes each definition of the name that leads to `from` lead to `to`, for the calls that the
 * loader has yet to bind. */
void bindings_redefine(const struct loaded_image *object, const char *name, const void *from,
		       const void *to);

/* The entries that the loader fills with a symbol's address. */
enum {
	BINDINGS_CALLS = 1 << 0,     /* that only a stub jumps through */
	BINDINGS_ADDRESSES = 1 << 1, /* that code may read as well */
	BINDINGS_POINTERS = 1 << 2,  /* in data */
	BINDINGS_IMPORTS = BINDINGS_CALLS | BINDINGS_ADDRESSES,
	BINDINGS_ALL = BINDINGS_IMPORTS | BINDINGS_POINTERS,
};

/* Passes on each entry of those kinds. */
void bindings_list(const struct loaded_image *object, unsigned kinds,
		   void (*found)(const struct loaded_image *object, const char *name, void **slot,
				 const void *context),
		   const void *context);

/* A word of the object, even one that the loader has protected. A failure leaves it as it was. */
void bindings_overwrite(const struct loaded_image *object, void *word, uintptr_t value);
