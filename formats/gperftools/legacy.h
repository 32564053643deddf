/* legacy.h - the formats that came before pprof's protobuf, and that `go tool pprof` still reads:
 * those of gperftools, of Go with debug=1, and of Google's Java agents. Context: thread.
 *
 * Values are scaled as pprof scales them. */
#pragma once

#include "formats/text_lines.h"
#include "pprof/reading.h"

bool legacy_detect_binary(const void *bytes, size_t size);
int legacy_read_binary(const void *bytes, size_t size, struct reading *reading,
		       struct profile **profile, struct error *error);

bool legacy_detect_text(const char *first_line);
/* From the current line on. */
int legacy_read_text(struct text_lines *lines, struct reading *reading, struct profile **profile);
