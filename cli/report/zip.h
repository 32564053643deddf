/* zip.h - reads the files of a zip archive, such as a jar. Context: thread. */
#pragma once

#include "platform/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct zip {
	const uint8_t *bytes;
	size_t size;
};

/* Passes on each file's name, and the place by which zip_read finds it. `found` returns false when
 * out of memory. Call zip_close afterwards, on failure too. */
int zip_open(struct zip *zip, const char *path,
	     bool (*found)(const char *name, size_t length, size_t place, void *context),
	     void *context, struct error *error);
/* A string for the caller to free. NULL if the file is damaged, or larger than `limit`. */
char *zip_read(const struct zip *zip, size_t place, size_t limit);
void zip_close(struct zip *zip);
