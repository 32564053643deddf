/* objects.h - the ELF objects that the loader has mapped, from its own list and with no lock. */
#pragma once

#include "platform/arch/guard.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct loaded_object {
	uintptr_t start, end;
	/* Where the pointer to its name is. Unless the object is known to stay, guard that read. */
	const char *const *name;
};

/* Context: signal. Finds the object that holds an address. */
bool objects_find(struct guard *guard, uintptr_t address, struct loaded_object *object);

/* Context: thread, for the rest. */

/* As with musl. */
bool objects_never_unload(void);

/* Zeroed if no object holds the address. */
struct loaded_object objects_holding(const void *address);

/* A bit for each link namespace that dlmopen has made and that holds objects, from bit 1 on. Only
 * glibc 2.35 and later tell. */
unsigned objects_other_namespaces(void);

struct loaded_object objects_program(void);
/* Passes on other objects that the program started with, which are never unloaded. They come in the
 * reverse of the order in which the loader searches them. */
void objects_list_first(void (*found)(const struct loaded_object *object, void *context),
			void *context);

/* An object's program headers. It has none if no object holds the address. */
struct loaded_image {
	uintptr_t base;
	const ElfW(Phdr) * segments;
	size_t segment_count;
};

struct loaded_image objects_image_holding(const void *address);

/* Context: a constructor. Passes on every relocated object. */
void objects_list_images(void (*found)(const struct loaded_image *image, const void *context),
			 const void *context);
/* The same, for the link namespace with that number. The program's is 0. */
void objects_list_images_of(unsigned namespace,
			    void (*found)(const struct loaded_image *image, const void *context),
			    const void *context);

/* The part of the object at `address` that its file does not fill. It has no name. */
struct loaded_object objects_zeroed_data(const void *address);

/* The thread-local variables of the objects that came with the program. */
size_t objects_first_tls_size(void);

/* Loads a file from this library's folder, privately. As dlopen. */
void *objects_open_beside(const char *name);
