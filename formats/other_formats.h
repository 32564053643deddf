/* other_formats.h - files that people mistake for profiles that can be read. Context: any. */
#pragma once

#include <stddef.h>

/* What the file is, and what to do about it; or NULL. It goes by the first few hundred bytes, so
 * ask only once reading has failed. */
const char *other_format_advice(const char *head, size_t size);
