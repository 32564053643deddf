/* bindings.h - the loader's tables of what each object defines and calls.
 * Context: while no object is being loaded or unloaded. */
#pragma once

#include "platform/os/objects.h"

/* The segment of that type which holds the address, or NULL. */
const ElfW(Phdr) *
	bindings_segment(const struct loaded_image *object, unsigned type, const void *at);

/* The next definition of that name after `previous`, which may be NULL. There is one for each
 * version. */
ElfW(Sym) * bindings_find(const struct loaded_image *object, const char *name,
			  const ElfW(Sym) * previous);

/* Passes on each entry that the loader fills with a symbol's address, and perhaps pointers in data.
 */
void bindings_list(const struct loaded_image *object, bool with_pointers,
		   void (*found)(const struct loaded_image *object, const char *name, void **slot,
				 const void *context),
		   const void *context);

/* A word of the object, even one that the loader has protected. A failure leaves it as it was. */
void bindings_overwrite(const struct loaded_image *object, void *word, uintptr_t value);
