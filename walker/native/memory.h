/* memory.h - reads a module that may be unloaded, or cut short on disk, at any moment.
 * Context: thread. */
#pragma once

#include "walker/native/image.h"

/* The kernel does the reading, so nothing faults. */
bool memory_read(uintptr_t address, void *to, size_t size);

/* Whether `bytes`, of image->identity_size, are the image's identity. */
bool memory_is_identity(const struct image *image, const void *bytes);

/* Whether the image is still at its base. */
bool memory_holds(const struct image *image);

enum {
	MEMORY_MAX_IDENTITY = 4096
};
