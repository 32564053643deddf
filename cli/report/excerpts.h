/* excerpts.h - the source text of the hot functions, as a page holds it. Context: thread. */
#pragma once

#include "cli/report/source_files.h"
#include "platform/base/writer.h"
#include "pprof/model.h"

/* Writes a JSON array of what page/web/source.js calls an Excerpt. Profiles that are NULL are
 * skipped. Returns how many there are, or -ENOMEM. */
int excerpts_write(const struct source_files *sources, struct profile *const *profiles,
		   size_t count, struct writer *out);
